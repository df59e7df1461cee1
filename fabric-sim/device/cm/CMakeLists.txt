fabric_module(cm SOURCES connection.cc manager.cc LINKS fabric_wire)
fabric_unit_test(cm SOURCES cm_test.cc LINKS fabric_cm)
