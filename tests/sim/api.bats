#!/usr/bin/env bats
# The C API and the GoogleTest fixture, in a user's test program.

load ../lib/fabric

@test "a test that uses the fixture passes in a run" {
  run -0 fabric-sim run -- api_test
  contains "$output" '[  PASSED  ] 8 tests'
}

@test "outside a run it fails, and says how to start it" {
  run -1 as_user api_test --gtest_filter=Api.KnowsItsRun
  contains "$output" 'start it with: fabric-sim run -- PROGRAM'
  lacks "$output" fabric_sim_node
}
