fabric_module(wire SOURCES cm_message.cc packet.cc roce.cc LINKS fabric_pinning)
fabric_unit_test(wire SOURCES wire_test.cc LINKS fabric_wire)
