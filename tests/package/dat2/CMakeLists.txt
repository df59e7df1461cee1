cmake_minimum_required(VERSION 3.22)
project(program LANGUAGES C)

find_package(fabric-sim REQUIRED)
add_executable(program program.c)
target_link_libraries(program fabric-sim::dat2)
