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

  # Of the analyses, the targets need only the call stacks and the lists of source files.
  get_target_property(unused unspool_analysis SOURCES)
  list(FILTER unused EXCLUDE REGEX
       "/analysis/(calls/[a-z_]+|places|coverage/source_rules)[.]cc$")
  set_source_files_properties(${unused} TARGET_DIRECTORY unspool_analysis
                              PROPERTIES HEADER_FILE_ONLY ON)

  add_executable(unspool_fuzz ${sources} ${helpers})
  target_include_directories(unspool_fuzz PRIVATE ${tests})
  target_precompile_headers(unspool_fuzz REUSE_FROM library_headers)
  target_link_libraries(unspool_fuzz PRIVATE unspool_replay -fsanitize=fuzzer)
else()
  # Without libFuzzer, a test runs each target on its seeds and on the cases that are kept.
  target_sources(fuzz_test PRIVATE ${sources})
  target_include_directories(fuzz_test PRIVATE .)
endif()
