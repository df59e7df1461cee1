add_subdirectory(base)
add_subdirectory(faults)
add_subdirectory(trace)
add_subdirectory(board)
