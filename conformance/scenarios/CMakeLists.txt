# The failures from the field, each under its recipe, and every action.
# Every test starts a run of its own, so the program needs no wrapper.
if(NOT FABRIC_TESTS)
  return()
endif()

fabric_test_program(scenarios
  SOURCES harness/dat_end.cc harness/datagram_end.cc harness/play.cc harness/verbs_device.cc
          harness/verbs_end.cc adapter.cc cm_actions.cc completing.cc connecting.cc link_actions.cc
          node_actions.cc transferring.cc
          call_actions.cc completion_actions.cc event_actions.cc overflow_actions.cc
  LINKS fabric-sim::gtest GTest::gtest PkgConfig::ibverbs PkgConfig::rdmacm ${DAT2_LIBRARY})
target_include_directories(scenarios PRIVATE .)

add_test(NAME sim.scenarios COMMAND scenarios --gtest_brief=1)
set_tests_properties(sim.scenarios PROPERTIES TIMEOUT 900 LABELS sim)
