fabric_module(causes SOURCES cause.cc dat_terms.cc firings.cc join_calls.cc join_events.cc
                             join_transfers.cc joiner.cc meanings.cc
              LINKS fabric_launch fabric_board)

fabric_unit_test(causes SOURCES causes_test.cc LINKS fabric_causes)
if(FABRIC_TESTS)
  target_compile_definitions(causes_test PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/causes.md")
endif()
