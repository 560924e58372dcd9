# The shared library is linked from the objects of the layers, so nothing is compiled twice.
function(unspool_shared_library target)
  set(exports ${PROJECT_BINARY_DIR}/exports.map)
  configure_file(${PROJECT_SOURCE_DIR}/cmake/exports.map.in ${exports} @ONLY)
  list(TRANSFORM ARGN REPLACE "(.+)" "$<TARGET_OBJECTS:\\1>" OUTPUT_VARIABLE objects)
  add_library(${target} SHARED ${objects})
  set_target_properties(
    ${target}
    PROPERTIES OUTPUT_NAME unspool
               EXPORT_NAME unspool
               VERSION ${PROJECT_VERSION}
               SOVERSION ${PROJECT_VERSION_MAJOR}
               LINKER_LANGUAGE CXX
               LINK_DEPENDS ${exports}
               LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_compile_features(${target} INTERFACE cxx_std_20)
  # The layers add only the libraries that they need. Calls within the library are direct.
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports}
                      LINKER:-Bsymbolic-functions)
endfunction()
