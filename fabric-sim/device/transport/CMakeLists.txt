fabric_module(transport
  SOURCES completer.cc memory.cc queue_pair.cc requester.cc responder.cc responses.cc transitions.cc
  LINKS fabric_wire)
fabric_unit_test(transport SOURCES property_test.cc transport_test.cc LINKS fabric_transport rapidcheck)
