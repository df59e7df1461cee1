pkg_check_modules(dw REQUIRED IMPORTED_TARGET libdw)
fabric_module(stacks SOURCES frame.cc live.cc resolver.cc scheduled.cc system_call.cc thread_stack.cc
              LINKS fabric_launch fabric_trace)
target_link_libraries(fabric_stacks PRIVATE PkgConfig::dw Threads::Threads)

fabric_fuzzer(stack SOURCES stack_fuzz.cc LINKS fabric_stacks)
fabric_unit_test(stacks SOURCES stacks_test.cc LINKS fabric_stacks)
if(FABRIC_TESTS)
  target_compile_options(stacks_test PRIVATE -g)
endif()
