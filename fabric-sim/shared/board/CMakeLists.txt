fabric_module(board SOURCES timed_rules.cc board.cc connections.cc decide.cc pins.cc reserve.cc
                            rule_table.cc run.cc tcp_cuts.cc
              LINKS fabric_base fabric_rules fabric_trace)

fabric_unit_test(board SOURCES board_test.cc decide_test.cc LINKS fabric_board fabric_trace_reader)
