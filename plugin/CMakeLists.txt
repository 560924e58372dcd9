# QEMU loads it, so it is never built with a sanitizer, whose runtime QEMU lacks.
add_library(unspool_plugin MODULE file.c flow.c items.c plugin.c process.c)
set_target_properties(
  unspool_plugin
  PROPERTIES OUTPUT_NAME unspool-qemu
             PREFIX ""
             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
             C_STANDARD 11
             C_VISIBILITY_PRESET hidden)
target_include_directories(unspool_plugin PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(unspool_plugin PRIVATE _GNU_SOURCE)
target_compile_options(unspool_plugin PRIVATE -O2 -fno-sanitize=all)
target_link_options(unspool_plugin PRIVATE -fno-sanitize=all)
add_dependencies(unspool_cli unspool_plugin)
