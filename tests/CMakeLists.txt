# Each tests/LABEL/NAME.bats drives the built command as a user would, as the CTest test LABEL.NAME.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.bats)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH label)
  cmake_path(GET suite STEM name)
  add_test(NAME ${label}.${name}
           COMMAND ${BATS_PROGRAM} --print-output-on-failure ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  set_tests_properties(${label}.${name} PROPERTIES LABELS ${label} TIMEOUT 900
                       ENVIRONMENT "FABRIC_BUILD=${PROJECT_BINARY_DIR}")
  if(label STREQUAL vm) # An emulated guest keeps the cores busy, and takes the longest.
    set_tests_properties(${label}.${name} PROPERTIES RESOURCE_LOCK guest COST 1000 TIMEOUT 1500)
  endif()
endforeach()

fabric_test_program(waiter SOURCES programs/waiter.cc LINKS Threads::Threads)
fabric_test_program(sudden_death SOURCES programs/sudden_death.cc ../examples/demo/session.cc
                    LINKS fabric_base dat2)
target_include_directories(sudden_death PRIVATE ${PROJECT_SOURCE_DIR}/examples)
fabric_test_program(crasher SOURCES programs/crasher.c LINKS Threads::Threads)
fabric_test_program(mishap SOURCES programs/mishap.c LINKS example_loopback PkgConfig::rdmacm)
target_include_directories(mishap PRIVATE ${PROJECT_SOURCE_DIR}/examples/bugs)
target_compile_options(mishap PRIVATE -g -fno-sanitize=all)
fabric_test_program(tcp_test SOURCES programs/tcp_test.cc LINKS fabric_base fabric-sim::gtest
                    GTest::gtest Threads::Threads)
fabric_test_program(limits_test SOURCES programs/limits_test.cc LINKS dat verbs_bench GTest::gtest_main)
target_include_directories(limits_test PRIVATE ${PROJECT_SOURCE_DIR}/conformance/verbs)
fabric_test_program(blunders SOURCES programs/blunders.cc LINKS verbs_bench)
target_include_directories(blunders PRIVATE ${PROJECT_SOURCE_DIR}/conformance/verbs)
fabric_test_program(wrong_calls SOURCES programs/wrong_calls.c LINKS PkgConfig::rdmacm PkgConfig::ibverbs)
fabric_test_program(dat1_blunders SOURCES programs/dat_blunders.c LINKS dat)
fabric_test_program(dat2_blunders SOURCES programs/dat_blunders.c LINKS dat2)
target_compile_definitions(dat2_blunders PRIVATE BLUNDERS_DAT=2)

add_subdirectory(memory_order)

fabric_test_program(permitted SOURCES programs/permitted.c LINKS example_pair ${CMAKE_DL_LIBS})
fabric_test_program(forbidden SOURCES programs/forbidden.c LINKS example_pair PkgConfig::rdmacm)
fabric_test_program(burst SOURCES programs/burst.c LINKS example_pair)
