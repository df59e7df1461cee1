fabric_module(check SOURCES collect.cc finding.cc suppressions.cc
              LINKS fabric_launch fabric_stacks fabric_trace)

fabric_fuzzer(suppressions SOURCES suppressions_fuzz.cc LINKS fabric_check)
fabric_unit_test(check SOURCES check_test.cc LINKS fabric_check)
