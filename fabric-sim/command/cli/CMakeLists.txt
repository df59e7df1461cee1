# Reading a command line takes no time, and optimising CLI11 takes a lot.
fabric_module(cli_syntax SOURCES help.cc parser.cc syntax.cc LINKS fabric_scenario)
target_link_libraries(fabric_cli_syntax PRIVATE CLI11::CLI11)
target_compile_options(fabric_cli_syntax PRIVATE -O0)
target_compile_definitions(fabric_cli_syntax PUBLIC FABRIC_VERSION="${PROJECT_VERSION}")

add_executable(fabric-sim
  conformance.cc
  demo.cc
  doctor.cc
  explore.cc
  fault.cc
  main.cc
  on.cc
  recipes.cc
  report.cc
  run.cc
  ssh.cc
  stat.cc
)
target_link_libraries(fabric-sim PRIVATE
  fabric_cli_syntax
  fabric_scorecard
  fabric_report
  fabric_supervisor
)
add_executable(fabric-sim::fabric-sim ALIAS fabric-sim)
install(TARGETS fabric-sim EXPORT fabric-sim RUNTIME DESTINATION ${FABRIC_BIN_DIR} COMPONENT tools)
