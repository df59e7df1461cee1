fabric_module(transport
  SOURCES completer.cc memory.cc queue_pair.cc requester.cc responder.cc responses.cc transitions.cc
  LINKS fabric_wire)
