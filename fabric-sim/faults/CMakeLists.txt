fabric_module(faults SOURCES actions.cc decision.cc keys.cc language.cc names.cc quantity.cc
              spelling.cc)

fabric_unit_test(faults SOURCES language_test.cc manual_test.cc LINKS fabric_faults)
fabric_fuzzer(rule SOURCES rule_fuzz.cc LINKS fabric_faults)
if(FABRIC_TESTS)
  target_compile_definitions(faults_test PRIVATE MANUAL="${PROJECT_SOURCE_DIR}/docs/faults.md")
endif()
