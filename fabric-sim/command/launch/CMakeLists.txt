fabric_module(launch
  SOURCES directory.cc files.cc installation.cc linkage.cc members.cc node.cc options.cc process.cc
          task_status.cc threads.cc words.cc
  LINKS fabric_base fabric_rules fmt::fmt)
fabric_unit_test(members SOURCES members_test.cc LINKS fabric_launch)
