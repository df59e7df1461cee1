add_subdirectory(dat)
