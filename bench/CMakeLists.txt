file(GLOB sources CONFIGURE_DEPENDS *.cc cases/*.cc inputs/*.cc)
add_executable(unspool_bench ${sources})
target_include_directories(unspool_bench PRIVATE .)
set_target_properties(unspool_bench PROPERTIES UNITY_BUILD ${UNSPOOL_JOIN_TESTS})
target_link_libraries(unspool_bench PRIVATE test_support nlohmann_json::nlohmann_json)
target_precompile_headers(unspool_bench REUSE_FROM library_headers)
add_dependencies(unspool_bench unspool_cli)

# Each file in programs/ is a contestant. sum_ranges stands for a caller of the library, so it sees
# the public API alone; the others wrap peers.
file(GLOB sources CONFIGURE_DEPENDS programs/*.cc)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM program)
  add_executable(${program} ${source})
  target_link_libraries(${program} PRIVATE $<IF:$<STREQUAL:${program},sum_ranges>,unspool,test_peers>)
  add_dependencies(unspool_bench ${program})
endforeach()

add_executable(sum_ranges_c programs/sum_ranges_c.c)
target_compile_options(sum_ranges_c PRIVATE -O2)
target_link_libraries(sum_ranges_c PRIVATE unspool)
add_dependencies(unspool_bench sum_ranges_c)
