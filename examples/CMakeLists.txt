# A project of its own, which uses an installed unspool:
#
#   cmake -S examples -B build/examples && cmake --build build/examples
#
# With -D UNSPOOL_GIT=URL it fetches and builds one.
cmake_minimum_required(VERSION 3.25)
project(unspool_examples LANGUAGES C CXX)

if(UNSPOOL_GIT)
  include(FetchContent)
  FetchContent_Declare(unspool GIT_REPOSITORY ${UNSPOOL_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(unspool)
else()
  find_package(unspool 0.2 REQUIRED)
endif()

add_executable(functions functions.cc)
target_link_libraries(functions PRIVATE unspool::unspool)

add_executable(instructions instructions.c)
target_link_libraries(instructions PRIVATE unspool::unspool)
