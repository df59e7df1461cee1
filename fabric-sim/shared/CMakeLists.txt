# What the processes of a run have in common. A folder may include those above it.
add_subdirectory(rules)
add_subdirectory(trace)
add_subdirectory(schedule)
add_subdirectory(board)
add_subdirectory(snapshot)
