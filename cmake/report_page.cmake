# The page of `unspool report` is built into `target`, with its chart library.
set(UNSPOOL_NODE_MODULES "" CACHE PATH
    "A directory that holds the npm packages echarts and zrender; if empty, npm fetches them")

function(unspool_report_page target)
  set(folder ${PROJECT_SOURCE_DIR}/src/output/report)
  if(UNSPOOL_PYTHON STREQUAL ONLY)
    # The one file that needs the page must not share an object with any that the module uses.
    set_source_files_properties(${folder}/report.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    return()
  endif()
  if(UNSPOOL_NODE_MODULES)
    set(modules ${UNSPOOL_NODE_MODULES})
    set(library ${modules}/echarts/dist/echarts.min.js)
  else()
    find_program(NPM_PROGRAM npm)
    if(NOT NPM_PROGRAM)
      message(FATAL_ERROR "npm is needed to fetch the report's chart library. Install it, or set "
                          "UNSPOOL_NODE_MODULES as docs/building.md says.")
    endif()
    unspool_npm(chart_library ${folder}/page ${PROJECT_BINARY_DIR}/npm/page)
    set(modules ${PROJECT_BINARY_DIR}/npm/page/node_modules)
    set(library chart_library ${PROJECT_BINARY_DIR}/npm/page/installed)
  endif()

  file(GLOB parts CONFIGURE_DEPENDS ${folder}/page/*.js ${folder}/page/*.css
       ${folder}/page/page.html)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/report_page.cc)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -D MODULES=${modules} -D VERSION=${PROJECT_VERSION} -D OUTPUT=${output}
            -P ${folder}/embed_page.cmake
    DEPENDS ${folder}/embed_page.cmake ${parts} ${library}
    COMMENT "Joining the report's page"
    VERBATIM)
  # A target of its own, so that no other file waits for npm.
  add_library(report_page STATIC ${output})
  target_include_directories(report_page PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${target} PRIVATE report_page)
endfunction()
