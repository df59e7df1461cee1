# The failures from the field, each under its recipe, and every action, selector and schedule.
# The program starts its own runs, so it needs no wrapper.
if(NOT FABRIC_TESTS)
  return()
endif()

fabric_test_program(scenarios
  SOURCES harness/causes.cc
          harness/copies.cc harness/dat_end.cc harness/datagram_end.cc harness/fabric.cc
          harness/play.cc harness/shared_run.cc harness/verbs_device.cc harness/verbs_end.cc
          adapter.cc completing.cc connecting.cc transferring.cc
          call_actions.cc cm_actions.cc completion_actions.cc event_actions.cc link_actions.cc
          newer_calls.cc node_actions.cc overflow_actions.cc schedules.cc selectors.cc slots.cc
  LINKS fabric-sim::gtest GTest::gtest PkgConfig::ibverbs PkgConfig::rdmacm dat2
        nlohmann_json::nlohmann_json)
target_include_directories(scenarios PRIVATE .)

add_test(NAME sim.scenarios COMMAND scenarios --gtest_brief=1)
# Those whose right result depends on the profile.
add_test(NAME sim.scenarios_rxe
         COMMAND scenarios --gtest_brief=1 --gtest_filter=RevokedKey.*:CqOverrun.* --profile rxe)
set_tests_properties(sim.scenarios sim.scenarios_rxe PROPERTIES TIMEOUT 900 LABELS sim)
