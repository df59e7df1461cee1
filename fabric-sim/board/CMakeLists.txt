fabric_module(board SOURCES agenda.cc board.cc connections.cc decide.cc rule_table.cc run.cc
              LINKS fabric_base fabric_faults fabric_trace)
