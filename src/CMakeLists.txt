unspool_precompiled(library_headers)
set(layers)

# Each folder is a library that may use only the ones above it; `./dev lint` checks the includes.
function(unspool_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  add_library(unspool_${name} STATIC ${sources})
  target_precompile_headers(unspool_${name} REUSE_FROM library_headers)
  target_include_directories(unspool_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include .)
  target_link_libraries(unspool_${name} PUBLIC ${ARGN})
  set(layers ${layers} unspool_${name} PARENT_SCOPE)
endfunction()

unspool_layer(base fmt::fmt absl::flat_hash_map absl::strings)

unspool_layer(model unspool_base)

unspool_layer(code unspool_model PkgConfig::elfutils PkgConfig::zlib ${IBERTY_LIBRARY}
              ${ZYDIS_LIBRARY} ${CMAKE_DL_LIBS})

unspool_layer(flow unspool_code)

unspool_layer(protocol unspool_flow PkgConfig::highway)

# Highway reads these again for each instruction set, which it can do for only one file of a unit.
function(unspool_keep_vectorised_apart target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} vectorised REGEX "foreach_target")
    if(vectorised)
      set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endif()
  endforeach()
endfunction()
unspool_keep_vectorised_apart(unspool_protocol)

unspool_layer(capture unspool_protocol PkgConfig::inih PkgConfig::zstd nlohmann_json::nlohmann_json
              pugixml::pugixml)

unspool_layer(engine unspool_capture Threads::Threads)

unspool_layer(analysis unspool_engine)

unspool_layer(output unspool_analysis nlohmann_json::nlohmann_json)
unspool_report_page(unspool_output)

unspool_layer(replay unspool_analysis)
# GDB's script is part of the library, so that it is always at hand and of the right version.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS replay/unspool_gdb.py)
file(READ replay/unspool_gdb.py script)
file(CONFIGURE OUTPUT made/replay/unspool_gdb.inc CONTENT "R\"python(@script@)python\"" @ONLY)
target_include_directories(unspool_replay PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/made)

unspool_layer(c unspool_output unspool_replay)

# What a caller links: the public headers alone are visible through it.
add_library(unspool INTERFACE)
add_library(unspool::unspool ALIAS unspool)
target_include_directories(unspool INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(unspool INTERFACE $<LINK_ONLY:unspool_c>)
target_compile_features(unspool INTERFACE cxx_std_20)

unspool_shared_library(unspool_shared ${layers})
add_library(unspool::shared ALIAS unspool_shared)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(unspool_cli ${sources})
set_target_properties(unspool_cli PROPERTIES OUTPUT_NAME unspool RUNTIME_OUTPUT_DIRECTORY
                                                                 ${PROJECT_BINARY_DIR})
target_include_directories(unspool_cli PRIVATE .)
target_precompile_headers(unspool_cli REUSE_FROM library_headers)
unspool_start_quickly(unspool_cli)
target_link_libraries(unspool_cli PRIVATE unspool CLI11::CLI11 fmt::fmt absl::strings absl::time)
# The parser runs once, and is the slowest file to optimise.
set_source_files_properties(
  cli/arguments.cc PROPERTIES COMPILE_DEFINITIONS UNSPOOL_VERSION="${PROJECT_VERSION}"
                              COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(cli/manual.cc cli/trc_pkt_lister.cc
                            PROPERTIES COMPILE_DEFINITIONS UNSPOOL_VERSION="${PROJECT_VERSION}")
