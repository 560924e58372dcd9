# A small trace takes less time to decode than shared libraries take to load. So the command has its
# own copy of those that the system also has as archives, and --as-needed drops the shared ones.
# elfutils stays shared, as its licence prefers.
option(UNSPOOL_QUICK_START "Link the command with static libraries, where there are any" ON)

function(unspool_start_quickly target)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  if(NOT UNSPOOL_QUICK_START OR "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}" MATCHES -fsanitize)
    return()
  endif()
  get_target_property(abseil absl::strings LOCATION)
  cmake_path(GET abseil PARENT_PATH directory)
  file(GLOB archives ${directory}/libabsl_*.a ${directory}/libinih.a ${directory}/libpugixml.a
       ${directory}/libzstd.a)
  # Ours go first, so that what they need is taken from the archives.
  get_directory_property(layers BUILDSYSTEM_TARGETS)
  foreach(layer IN LISTS layers)
    get_target_property(kind ${layer} TYPE)
    if(kind STREQUAL STATIC_LIBRARY AND layer MATCHES ^unspool_)
      list(PREPEND archives $<TARGET_FILE:${layer}>)
    endif()
  endforeach()
  target_link_libraries(${target} PRIVATE -Wl,--start-group ${archives} -Wl,--end-group)

  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" UNSPOOL_HAS_STATIC_RUNTIME)
  if(UNSPOOL_HAS_STATIC_RUNTIME)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()
