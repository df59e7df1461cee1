fabric_module(base SOURCES mapping.cc thread.cc LINKS Threads::Threads)
