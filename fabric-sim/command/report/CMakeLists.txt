fabric_module(report
  SOURCES cast.cc chart.cc out_directory.cc junit.cc markup.cc page.cc story.cc tables.cc timeline.cc
  LINKS fabric_scorecard fabric_sweep fabric_snapshot)
target_link_libraries(fabric_report PRIVATE nlohmann_json::nlohmann_json)

fabric_unit_test(report SOURCES report_test.cc LINKS fabric_report)
