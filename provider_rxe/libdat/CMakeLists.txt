add_library(dat_headers INTERFACE)
target_include_directories(dat_headers INTERFACE include)
install(DIRECTORY include/dat DESTINATION include COMPONENT provider)
