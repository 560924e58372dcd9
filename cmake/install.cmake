include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(made ${PROJECT_BINARY_DIR}/to_install)
set(doc_dir ${CMAKE_INSTALL_DATAROOTDIR}/doc/unspool)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/unspool)

install(TARGETS unspool_cli)
# `record` looks in ../lib/unspool from the command, whatever the libraries' directory is.
cmake_path(SET plugin_dir NORMALIZE ${CMAKE_INSTALL_BINDIR}/../lib/unspool)
install(TARGETS unspool_plugin DESTINATION ${plugin_dir})

install(TARGETS unspool_shared EXPORT unspool INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/unspool TYPE INCLUDE)
install(EXPORT unspool NAMESPACE unspool:: FILE unspool-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${made}/unspool-config-version.cmake
                                 COMPATIBILITY SameMajorVersion)
install(FILES ${made}/unspool-config-version.cmake DESTINATION ${package_dir})

# Its paths are relative, so that the prefix can be chosen when installing, and moved afterwards.
file(RELATIVE_PATH headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/unspool.pc.in ${made}/unspool.pc @ONLY)
install(FILES ${made}/unspool.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The command writes its own man pages and completion, so it has to run here.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(
    OUTPUT ${made}/_unspool
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${made}/man1
    COMMAND unspool_cli --write-manual ${made}
    DEPENDS unspool_cli
    COMMENT "Writing man pages and completion"
    VERBATIM)
  add_custom_target(unspool_manual ALL DEPENDS ${made}/_unspool)
  install(DIRECTORY ${made}/man1 TYPE MAN)
  install(FILES ${made}/unspool.bash RENAME unspool
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  # Debian's zsh looks in site-functions under /usr/local alone.
  install(CODE "
    set(zsh_dir site-functions)
    if(CMAKE_INSTALL_PREFIX MATCHES \"(^|_CPack_Packages/.*)/usr/?$\" AND EXISTS /etc/debian_version)
      set(zsh_dir vendor-completions)
    endif()")
  install(FILES ${made}/_unspool DESTINATION "${CMAKE_INSTALL_DATADIR}/zsh/\${zsh_dir}")
endif()

# As they lie in the tree, so that the pages' links hold.
install(FILES README.md CHANGELOG.md DESTINATION ${doc_dir})
install(DIRECTORY docs examples DESTINATION ${doc_dir})
install(DIRECTORY samples/queens DESTINATION ${doc_dir}/samples PATTERN queens/queens EXCLUDE)
install(PROGRAMS samples/queens/queens DESTINATION ${doc_dir}/samples/queens)
install(FILES samples/README.md DESTINATION ${doc_dir}/samples)

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/package.cmake)
endif()
