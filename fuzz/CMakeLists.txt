file(GLOB sources CONFIGURE_DEPENDS *.cc)

if(UNSPOOL_FUZZ)
  # Not test_support, which would bring in GoogleTest and the writers of every output format.
  set(tests ${PROJECT_SOURCE_DIR}/tests)
  file(GLOB helpers CONFIGURE_DEPENDS ${tests}/encoders/*.cc)
  list(FILTER helpers EXCLUDE REGEX "/perf_(run|schedule)")
  foreach(name decoding files paths process)
    list(APPEND helpers ${tests}/support/${name}.cc)
  endforeach()
  set_property(SOURCE ${tests}/support/paths.cc PROPERTY COMPILE_DEFINITIONS ${test_paths})

  add_executable(unspool_fuzz ${sources} ${helpers})
  target_include_directories(unspool_fuzz PRIVATE ${tests})
  target_precompile_headers(unspool_fuzz REUSE_FROM library_headers)
  target_link_libraries(unspool_fuzz PRIVATE unspool_replay -fsanitize=fuzzer)
else()
  # Without libFuzzer, a test runs each target on its seeds and on the cases that are kept.
  target_sources(fuzz_test PRIVATE ${sources})
  target_include_directories(fuzz_test PRIVATE .)
endif()
