#!/usr/bin/env bats
# The script behind the GitHub action, with the variables that a runner would give it.

load ../lib/fabric

install_for() {
  BACKEND=$1 RUNNER_TEMP=$PWD GITHUB_PATH=$PWD/path GITHUB_ENV=$PWD/variables GITHUB_OUTPUT=$PWD/output \
    timeout "$FABRIC_TEST_LIMIT" "$BATS_TEST_DIRNAME/../../.github/actions/setup/install"
}

@test "the action leaves a working command on the PATH of later steps" {
  run -0 install_for sim
  run -0 "$(<path)/fabric-sim" doctor --backend sim
  equals "$(<output)" "prefix=$PWD/fabric-sim"
  contains "$(<variables)" "CMAKE_PREFIX_PATH=$PWD/fabric-sim"
}

@test "the action refuses a back end that a runner cannot have" {
  run -2 install_for hca
  contains "$output" "backend must be sim or vm, not 'hca'"
}
