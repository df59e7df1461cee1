fabric_module(cm SOURCES connection.cc manager.cc LINKS fabric_wire)
