fabric_module(link
  SOURCES addresses.cc capture.cc channel.cc gate.cc head_start.cc inbox.cc link.cc registry.cc
          rendezvous.cc sockets.cc
  LINKS fabric_board fabric_wire)
fabric_unit_test(link SOURCES link_test.cc LINKS fabric_link)
