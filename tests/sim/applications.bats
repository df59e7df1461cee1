#!/usr/bin/env bats
# Real applications, by the scenarios in examples/applications: each survives a lossy link, and
# meets a partition.

load ../lib/fabric

EXAMPLES=$BATS_TEST_DIRNAME/../../examples/applications

# play APPLICATION OPTION...
play() {
  cp "$EXAMPLES/$1.toml" .
  fabric-sim run --seed 1 --scenario "$1.toml" "${@:2}"
}

@test "fio" {
  run -0 play fio --fault 'drop rate=1%'
  contains "$output" 'io=16.0MiB'
  run -0 play fio --fault 'partition after=1000' --until RETRY_EXC_ERR --expect RETRY_EXC_ERR
}

@test "Gloo" {
  c++ -Wall -Wextra -Werror -o allreduce "$EXAMPLES/allreduce.cc" -lgloo
  run -0 play gloo --fault 'drop rate=1%'
  equals "$(grep -c 'all 10 sums are right' <<<"$output")" 3
  run play gloo --fault 'partition from=1 after=40'
  ((status == 123 || status == 134)) # by whether another rank aborts too
  contains "$output" 'transport retry counter exceeded'
  contains "$output" 'the command died of SIGABRT'
}

@test "tgt and iscsi-perf, over iSER" {
  run -0 play iser --fault 'drop rate=1%'
  [[ $output =~ iops\ average\ [1-9].*finished ]]
  run -0 play iser --fault 'partition after=50' --until RETRY_EXC_ERR --expect RETRY_EXC_ERR
}

@test "QEMU's live migration, in its sandbox and with its memory locked" {
  run -0 play qemu --fault 'drop rate=1%'
  contains "$output" 'destination | the memory is the same'
  run -1 play qemu --fault 'partition after=100' --expect RETRY_EXC_ERR
  contains "$output" 'Migration status: failed'
}
