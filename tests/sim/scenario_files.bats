#!/usr/bin/env bats
# Scenario files and recipes, as `fabric-sim run` reads and writes them.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

@test "saved options run as they did on the command line" {
  run -0 fabric-sim run --save s.toml --nodes 3 --seed 18446744073709551615 -- \
    sh -c 'echo "$FABRIC_NODES" "$0"; exit 9' $'a "b"\n\\'
  equals "$output" ''
  run -9 fabric-sim run --scenario s.toml
  contains "$output" $'3 a "b"\n\\'
  contains "$output" 'seed 18446744073709551615'
}

@test "flags replace a scenario's values and add to its lists, wherever they stand" {
  printf '%s\n' 'version = 1' 'nodes = 3' 'fault = "drop"' 'command = ["false"]' >s.toml
  run -0 fabric-sim run --nodes 4 --fault duplicate --scenario s.toml --save t.toml -- true
  equals "$(<t.toml)" $'version = 2\nnodes = 4\nfault = ["drop", "duplicate"]\ncommand = ["true"]'
}

@test "a mistake in a scenario is refused with its line, before anything starts" {
  printf '%s\n' 'version = 1' 'fault = [' '  "drop",' '  "drop rte=1%",' ']' >s.toml
  run -125 fabric-sim run --scenario s.toml -- touch started
  contains "$output" "s.toml:4: fault: unknown key 'rte'; did you mean 'rate'?"
  [[ ! -e started ]]
  run -125 fabric-sim run --scenario missing.toml -- true
  contains "$output" 'missing.toml: No such file'
}

@test "recipes are listed, printed, and found by name" {
  run -0 fabric-sim recipes
  equals "${#lines[@]}" 22
  fabric-sim recipes one-way-loss >mine.toml
  run -123 fabric-sim run --scenario mine.toml -- true
  contains "$output" 'drop from=1'
  mkdir one-way-loss
  run -123 fabric-sim run --scenario one-way-loss -- true
  contains "$output" 'drop from=1'
  run -125 fabric-sim run --scenario oneway-loss -- true
  contains "$output" "did you mean 'one-way-loss'?"
}
