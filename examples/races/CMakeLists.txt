# Races that plain runs all but never lose, and that `sweep --schedules` finds. ../bugs/lost_wakeup.c
# is a fifth. Each program is built twice: with its race, and as NAME_corrected without.
foreach(name IN ITEMS destroy_against_event disconnect_against_post early_data late_consumer)
  fabric_test_program(${name} SOURCES ${name}.c LINKS example_race_pair)
  fabric_test_program(${name}_corrected SOURCES ${name}.c LINKS example_race_pair)
  target_compile_definitions(${name}_corrected PRIVATE CORRECTED)
endforeach()

add_library(example_race_pair STATIC pair.c)
target_link_libraries(example_race_pair PUBLIC dat2 Threads::Threads)
