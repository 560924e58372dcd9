find_package(GTest REQUIRED)
find_library(RAPIDCHECK_LIBRARY rapidcheck REQUIRED)
pkg_check_modules(crypto REQUIRED IMPORTED_TARGET libcrypto)
include(GoogleTest)
set(CMAKE_UNITY_BUILD ${UNSPOOL_JOIN_TESTS})

# Encoders write the traces that the tests, the benchmark and the samples decode.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS encoders/*.cc support/*.cc)
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC .)
target_precompile_headers(test_support REUSE_FROM library_headers)
target_link_libraries(test_support PUBLIC unspool_output unspool_replay GTest::gmock
                                          ${RAPIDCHECK_LIBRARY} PkgConfig::crypto)
set_property(SOURCE support/paths.cc PROPERTY COMPILE_DEFINITIONS ${test_paths})

# Other people's decoders, behind small wrappers, for the tests and the benchmark to compare with.
file(GLOB sources CONFIGURE_DEPENDS peers/*.cc)
if(sources)
  add_library(test_peers STATIC ${sources})
  target_link_libraries(test_peers PUBLIC test_support opencsd_c_api opencsd ipt)
endif()

# Optimising the tests' own code would cost more time than it saves.
unspool_precompiled(test_headers <random> <gtest/gtest.h> <gmock/gmock.h>)
target_link_libraries(test_headers PRIVATE GTest::gmock)
target_compile_options(test_headers PRIVATE -O0)

# Every folder that holds *_test.cc files is one test program, FOLDER_test.
file(GLOB tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cc)
list(TRANSFORM tests REPLACE "/.*" "")
list(REMOVE_DUPLICATES tests)
foreach(folder IN LISTS tests)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE $<TARGET_NAME_IF_EXISTS:test_peers> test_support
                                               GTest::gmock_main)
  target_compile_options(${folder}_test PRIVATE -O0)
  target_precompile_headers(${folder}_test REUSE_FROM test_headers)
  if(CMAKE_BUILD_TYPE STREQUAL Debug)
    # Under a sanitizer, a process takes longer to start than most tests take to run.
    add_test(NAME ${folder} COMMAND ${folder}_test --gtest_filter=-*Large* --gtest_brief=1)
  else()
    gtest_discover_tests(${folder}_test TEST_PREFIX ${folder}. DISCOVERY_MODE PRE_TEST
                         DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  endif()
endforeach()
target_link_libraries(library_test PRIVATE unspool)

find_program(PYTHON3 python3 REQUIRED)
add_test(NAME docs.LargeManual
         COMMAND ${PYTHON3} -B ${CMAKE_CURRENT_SOURCE_DIR}/docs/manual_test.py)
set_tests_properties(docs.LargeManual PROPERTIES ENVIRONMENT UNSPOOL=$<TARGET_FILE:unspool_cli>)

unspool_npm(report_tools ${CMAKE_CURRENT_SOURCE_DIR}/report ${PROJECT_BINARY_DIR}/npm/tools)
if(TARGET report_test)
  add_dependencies(report_test report_tools)
endif()

# For the `threads` preset. A third build of everything would take too long, so this has only what
# threads run: the engine's passes, two protocols, and the layers beneath those.
set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB sources CONFIGURE_DEPENDS ${src}/protocol/coresight/*.cc ${src}/protocol/etm4/*.cc
     ${src}/protocol/pt/*.cc)
list(FILTER sources EXCLUDE REGEX "/(guesses|layout).cc$")
foreach(file protocol/byte_stream protocol/search protocol/settings engine/feed engine/ledger
             engine/pass engine/scheduler engine/splitter engine/stitcher engine/worker)
  list(APPEND sources ${src}/${file}.cc)
endforeach()
foreach(file arm_program etm4_encoder etm4_writer frames pt_encoder pt_packets x86_program)
  list(APPEND sources encoders/${file}.cc)
endforeach()
add_executable(races EXCLUDE_FROM_ALL threads/races.cc ${sources})
set_property(SOURCE threads/races.cc PROPERTY COMPILE_DEFINITIONS
             UNSPOOL_SAMPLE_PROGRAM="${PROJECT_SOURCE_DIR}/samples/queens/queens")
unspool_keep_vectorised_apart(races)
target_include_directories(races PRIVATE .)
target_precompile_headers(races REUSE_FROM library_headers)
target_link_libraries(races PRIVATE unspool_flow PkgConfig::highway GTest::gtest_main
                                    Threads::Threads)
