fabric_module(pinning SOURCES pages.cc pin.cc LINKS fabric_base)
fabric_unit_test(pinning SOURCES pin_test.cc LINKS fabric_pinning)
