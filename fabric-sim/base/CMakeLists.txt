fabric_module(base SOURCES mapping.cc thread.cc LINKS Threads::Threads)
fabric_unit_test(thread SOURCES thread_test.cc LINKS fabric_base)
