# What is installed besides the programs and libraries, and the Debian packages. Nothing installed
# records its prefix, so an installed tree can be moved.

include(CMakePackageConfigHelpers)
set(generated ${PROJECT_BINARY_DIR}/package)

# So that building the command alone, as a parent project may, gives one that works.
add_dependencies(fabric-sim fabric-sim-device fabric-sim-inject daplrxe1 daplrxe2 dat dat2
                 fabric_api fabric_demo)

# For find_package(fabric-sim) and pkg-config.
write_basic_package_version_file(${generated}/fabric-sim-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(EXPORT fabric-sim NAMESPACE fabric-sim:: FILE fabric-sim-config.cmake
        DESTINATION ${FABRIC_LIB_DIR}/cmake/fabric-sim COMPONENT tools)
install(FILES ${generated}/fabric-sim-config-version.cmake
        DESTINATION ${FABRIC_LIB_DIR}/cmake/fabric-sim COMPONENT tools)

function(fabric_pkg_config library version component headers description)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${generated}/${library}.pc @ONLY)
  install(FILES ${generated}/${library}.pc DESTINATION ${FABRIC_LIB_DIR}/pkgconfig
          COMPONENT ${component})
endfunction()
fabric_pkg_config(fabric-sim ${PROJECT_VERSION} tools include
                  "Fault rules and events of a fabric-sim run")
fabric_pkg_config(dat 1.2 provider include "The uDAPL 1.2 registry")
fabric_pkg_config(dat2 2.0 provider include/daplrxe "The uDAPL 2.0 registry")

# The command writes its own manual page and completion script, from the table that it parses by.
add_custom_command(OUTPUT ${generated}/fabric-sim.1 ${generated}/fabric-sim
                   COMMAND fabric-sim --manual > fabric-sim.1
                   COMMAND fabric-sim --completion > fabric-sim
                   WORKING_DIRECTORY ${generated} DEPENDS fabric-sim VERBATIM)
add_custom_target(fabric_manual ALL DEPENDS ${generated}/fabric-sim.1)
install(FILES ${generated}/fabric-sim.1 DESTINATION share/man/man1 COMPONENT tools)
install(FILES ${generated}/fabric-sim DESTINATION share/bash-completion/completions COMPONENT tools)
install(FILES provider_rxe/daplrxe.7 DESTINATION share/man/man7 COMPONENT provider)

install(DIRECTORY docs/ DESTINATION share/doc/fabric-sim COMPONENT tools)
install(FILES LICENSE DESTINATION share/doc/fabric-sim RENAME copyright COMPONENT tools)
install(FILES LICENSE DESTINATION share/doc/libdaplrxe RENAME copyright COMPONENT provider)

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

# Two packages, so that a machine with real adapters can have the provider and no fault layer.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The fabric-sim maintainers" CACHE STRING "Maintainer of the packages")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "") # Each has its own, the first line of its description.
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_COMPONENTS_ALL provider tools)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
# Where the system has a libdat2.so.2 too, dpkg-shlibdeps would make ours depend on its package.
file(WRITE ${generated}/cpack.cmake "set(SHLIBDEPS_EXECUTABLE dpkg-shlibdeps -xlibdapl2)")
set(CPACK_PROJECT_CONFIG_FILE ${generated}/cpack.cmake)

set(CPACK_DEBIAN_PROVIDER_PACKAGE_NAME libdaplrxe)
set(CPACK_DEBIAN_PROVIDER_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PROVIDER_PACKAGE_DEPENDS "ibverbs-providers")
set(CPACK_DEBIAN_PROVIDER_DESCRIPTION
    "uDAPL 1.2 and 2.0 provider over libibverbs\nWith both registries and their headers. See daplrxe(7).")

set(CPACK_DEBIAN_TOOLS_PACKAGE_NAME fabric-sim)
set(CPACK_DEBIAN_TOOLS_PACKAGE_DEPENDS "libdaplrxe (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_TOOLS_PACKAGE_SUGGESTS
    "dapl2-utils, iproute2, kmod, podman, qemu-system, rdmacm-utils, xz-utils, zstd")
set(CPACK_DEBIAN_TOOLS_DESCRIPTION
    "software RDMA fabric with faults on demand\nThe command, its emulated adapter and fault layer, and the library for tests.")
include(CPack)
