# `cpack` in the build directory makes one Debian package of all that is installed.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The unspool maintainers" CACHE STRING "The package's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION
    "A command and a library, for C and C++, that decode Arm CoreSight, Intel PT and
BTS, QEMU and PowerVR traces into listings, profiles, coverage and timelines.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack's own shlibs file would take the plugin for a library that lacks a soname.
get_target_property(soversion unspool_shared SOVERSION)
file(WRITE ${made}/shlibs "libunspool ${soversion} unspool (>= ${PROJECT_VERSION})\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${made}/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# These are loaded or run only when asked for, so dpkg-shlibdeps cannot see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libllvm19, qemu-user")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gdb-multiarch, qemu-system-arm")
include(CPack)
