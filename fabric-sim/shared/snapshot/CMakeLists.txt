fabric_module(snapshot SOURCES catalog.cc publisher.cc survey.cc table.cc LINKS fabric_board)
target_include_directories(fabric_snapshot PUBLIC ${PROJECT_SOURCE_DIR}/fabric-sim/api/include)

fabric_unit_test(snapshot SOURCES snapshot_test.cc LINKS fabric_snapshot)
