fabric_module(guest_frames SOURCES vm/frames.cc LINKS fabric_launch)

pkg_check_modules(mnl REQUIRED IMPORTED_TARGET libmnl)
fabric_module(backends
  SOURCES
    adapters.cc backend.cc child.cc container.cc hca.cc obstacle.cc sim.cc
    rxe/bpf.cc rxe/filter.cc rxe/lanes.cc rxe/link.cc rxe/netlink.cc rxe/network.cc rxe/rxe.cc
    vm/image.cc vm/machine.cc vm/relay.cc vm/vm.cc
  LINKS fabric_board fabric_guest_frames fabric_launch PkgConfig::mnl)

add_executable(guest-agent vm/agent.cc)
target_link_libraries(guest-agent PRIVATE fabric_guest_frames)
add_executable(probe-device probe_device.cc)
target_link_libraries(probe-device PRIVATE PkgConfig::rdmacm)
set_target_properties(guest-agent probe-device PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR})
add_dependencies(fabric_backends guest-agent probe-device)
install(TARGETS guest-agent probe-device RUNTIME DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)

foreach(script guest-init prepare-guest)
  configure_file(vm/${script} ${PROJECT_BINARY_DIR}/${FABRIC_LIBEXEC_DIR}/${script} COPYONLY)
  install(PROGRAMS vm/${script} DESTINATION ${FABRIC_LIBEXEC_DIR} COMPONENT tools)
endforeach()

fabric_test_program(link_filter_check SOURCES rxe/filter_test.cc LINKS fabric_backends GTest::gtest_main)
