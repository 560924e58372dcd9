find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

# The package is whole in this build directory, for PYTHONPATH.
set(package ${CMAKE_CURRENT_BINARY_DIR}/unspool)
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unspool/*.py unspool/*.pyi
     unspool/py.typed)
foreach(file IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()

Python_add_library(unspool_python MODULE WITH_SOABI native/intake.cc native/module.cc
                   native/rows.cc)
set_target_properties(unspool_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY
                                                                  ${package})
target_link_libraries(unspool_python PRIVATE unspool pybind11::headers)
# Its copy of the library must not meet another in the same process.
target_link_options(unspool_python PRIVATE LINKER:--exclude-libs,ALL)
# No loop in it is hot, and it is slow to optimise.
set_source_files_properties(
  native/module.cc PROPERTIES COMPILE_OPTIONS -Og COMPILE_DEFINITIONS
                                                  UNSPOOL_VERSION="${PROJECT_VERSION}")

if(UNSPOOL_TESTS)
  add_dependencies(unspool_bench unspool_python)
  set(tests ${PROJECT_SOURCE_DIR}/tests/python)
  add_test(NAME python.unittest COMMAND Python::Interpreter -m unittest discover -s ${tests}
                                        -p *_test.py)
  add_test(NAME python.stubtest COMMAND Python::Interpreter -m mypy.stubtest unspool._core)
  set(environment PYTHONPATH=${CMAKE_CURRENT_BINARY_DIR} UNSPOOL=$<TARGET_FILE:unspool_cli>
      UNSPOOL_CORPUS=${UNSPOOL_CORPUS} UNSPOOL_REQUIRE_CORPUS=$<BOOL:${UNSPOOL_REQUIRE_CORPUS}>)
  set_tests_properties(python.unittest python.stubtest PROPERTIES ENVIRONMENT "${environment}")
endif()
