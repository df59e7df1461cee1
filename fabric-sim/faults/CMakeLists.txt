fabric_module(faults SOURCES actions.cc decision.cc keys.cc language.cc names.cc quantity.cc
              spelling.cc)
