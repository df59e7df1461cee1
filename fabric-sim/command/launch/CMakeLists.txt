fabric_module(launch
  SOURCES adapter.cc adapter_keys.cc devinfo.cc directory.cc files.cc installation.cc likeness.cc
          launchers.cc linkage.cc members.cc node.cc options.cc process.cc role.cc
          ssh_request.cc steering.cc task_status.cc threads.cc words.cc
  LINKS fabric_base fabric_rules fabric_schedule fmt::fmt)
fabric_unit_test(adapter SOURCES adapter_test.cc LINKS fabric_launch)
if(FABRIC_TESTS)
  target_compile_definitions(adapter_test PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
endif()
fabric_fuzzer(devinfo SOURCES devinfo_fuzz.cc LINKS fabric_launch)
fabric_fuzzer(ssh SOURCES ssh_fuzz.cc LINKS fabric_launch)
fabric_unit_test(members SOURCES members_test.cc LINKS fabric_launch)
fabric_unit_test(role SOURCES role_test.cc LINKS fabric_launch)
fabric_fuzzer(role SOURCES role_fuzz.cc LINKS fabric_launch)

# fmt 8 cannot include format.h in a unit that has already used core.h.
set_source_files_properties(words.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
