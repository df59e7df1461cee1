fabric_module(board SOURCES agenda.cc board.cc connections.cc decide.cc room.cc rule_table.cc run.cc
              LINKS fabric_base fabric_faults fabric_trace)

fabric_unit_test(board SOURCES board_test.cc decide_test.cc LINKS fabric_board fabric_trace_reader)
