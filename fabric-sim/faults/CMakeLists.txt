fabric_module(faults SOURCES actions.cc decision.cc keys.cc language.cc names.cc quantity.cc
              spelling.cc)

fabric_unit_test(faults SOURCES language_test.cc LINKS fabric_faults)
