fabric_module(backends SOURCES backend.cc sim.cc LINKS fabric_board fabric_run)
