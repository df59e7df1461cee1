fabric_module(base SOURCES mapping.cc LINKS Threads::Threads)
