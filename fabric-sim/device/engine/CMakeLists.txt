fabric_module(engine
  SOURCES causes.cc cm_causes.cc cm_id.cc connector.cc engine.cc iwarp.cc qp_network.cc
          path.cc ports.cc progress.cc qp.cc sandbox.cc standby.cc straight.cc
          tasks.cc timing.cc watch.cc
  LINKS fabric_cm fabric_link fabric_transport)
fabric_fuzzer(packet SOURCES packet_fuzz.cc LINKS fabric_cm fabric_transport)
fabric_unit_test(waiting SOURCES waiting_test.cc LINKS fabric_base)
fabric_unit_test(watch SOURCES watch_test.cc watch.cc
                 LINKS fabric_link fabric_transport fabric_trace_reader)
