fabric_module(transport
  SOURCES completer.cc key_causes.cc memory.cc placer.cc queue_pair.cc request_causes.cc
          requester.cc responder.cc responses.cc transitions.cc
  LINKS fabric_trace fabric_wire)
fabric_unit_test(transport SOURCES placer_test.cc property_test.cc transport_test.cc
                 LINKS fabric_transport rapidcheck)
