fabric_module(wire SOURCES cm_message.cc packet.cc roce.cc LINKS fabric_base)
