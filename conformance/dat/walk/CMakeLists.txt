# The random walk. It is no part of the installed suite, since its model knows our provider's choices.
if(NOT FABRIC_TESTS)
  return()
endif()

fabric_test_program(dat_walk
  SOURCES conversation.cc endpoint.cc main.cc plan.cc transfers.cc walker.cc world.cc
  LINKS dat2_harness rapidcheck)
