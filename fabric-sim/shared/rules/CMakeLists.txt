fabric_module(rules SOURCES actions.cc decision.cc keys.cc language.cc names.cc quantity.cc
              spelling.cc LINKS dat2_headers)

fabric_unit_test(rules SOURCES language_test.cc manual_test.cc LINKS fabric_rules)
fabric_fuzzer(rule SOURCES rule_fuzz.cc LINKS fabric_rules)
if(FABRIC_TESTS)
  target_compile_definitions(rules_test PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/faults.md")
endif()
