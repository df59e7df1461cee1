add_subdirectory(libdat)
