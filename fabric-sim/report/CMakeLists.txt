fabric_module(report SOURCES timeline.cc LINKS fabric_faults fabric_trace_reader fmt::fmt)
