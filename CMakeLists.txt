cmake_minimum_required(VERSION 3.25)
project(unspool VERSION 0.3.0 LANGUAGES C CXX
        DESCRIPTION "Turns processor execution traces back into what ran")

option(UNSPOOL_TESTS "Build the tests and the benchmark" OFF)
option(UNSPOOL_JOIN_TESTS "Compile the files of each test program as one, which is quicker from cold" ON)
set(UNSPOOL_PYTHON OFF CACHE STRING "Build the Python module: ON, OFF, or ONLY, which needs no npm")
option(UNSPOOL_INSTALL "Build and install the command, the shared library and the manual"
       ${PROJECT_IS_TOP_LEVEL})
option(UNSPOOL_FUZZ "Build the libFuzzer program; the fuzz preset has the flags that it needs" OFF)
option(UNSPOOL_REQUIRE_CORPUS "Fail, rather than skip, the tests whose corpus is absent" OFF)
set(UNSPOOL_CORPUS "${PROJECT_SOURCE_DIR}/../shared/corpus" CACHE PATH "Third-party test captures")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The same objects make the command and the shared library, which exports what the public headers
# declare. Programs are compiled alike, so that all can share the precompiled headers.
add_compile_options(-fPIC)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
# Designated initialisers leave fields at their defaults on purpose.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# Clang 19 finds a deprecated call inside GCC 12's own std::stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
add_link_options(LINKER:--as-needed)
# The tests, and all that is built for a sanitizer, are compiled so many files at a time. The release
# build is not: the compiler inlines less in a large unit.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16 CACHE STRING "Files that are compiled as one; 0 for a whole target")

include(cmake/dependencies.cmake)
include(cmake/npm.cmake)
include(cmake/precompiled.cmake)
include(cmake/quick_start.cmake)
include(cmake/report_page.cmake)
include(cmake/shared_library.cmake)
add_subdirectory(src)
add_subdirectory(plugin)

if(UNSPOOL_INSTALL)
  include(cmake/install.cmake)
else()
  set_target_properties(unspool_cli unspool_plugin unspool_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()

set(test_paths
    UNSPOOL_SOURCE_DIR="${PROJECT_SOURCE_DIR}" UNSPOOL_BUILD_DIR="${PROJECT_BINARY_DIR}"
    UNSPOOL_CORPUS="${UNSPOOL_CORPUS}" UNSPOOL_REQUIRE_CORPUS=$<BOOL:${UNSPOOL_REQUIRE_CORPUS}>)
if(UNSPOOL_TESTS)
  enable_testing()
  add_subdirectory(tests)
  if(NOT CMAKE_BUILD_TYPE STREQUAL Debug) # whose speed says nothing
    add_subdirectory(bench)
  endif()
  add_subdirectory(samples)
endif()
if(UNSPOOL_TESTS OR UNSPOOL_FUZZ)
  add_subdirectory(fuzz)
endif()

if(UNSPOOL_PYTHON)
  add_subdirectory(python)
endif()
