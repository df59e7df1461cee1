#!/usr/bin/env bats
# A node that crashes, or is beyond a partition with tcp=true, is silent on TCP and to ssh.
# shellcheck disable=SC2016  # the run's shells expand these

load ../lib/fabric

@test "what a socket sees" {
  run -0 fabric-sim run --nodes 3 --devices 2 -- tcp_test --gtest_brief=1
  contains "$output" 'PASSED  ] 5 tests'
}

@test "ssh hears of a kill at once, and of a crash only by its own timeout" {
  script='ssh -o ServerAliveInterval=1 -o ServerAliveCountMax=1 fabric-node2 \
    "fabric-sim fault add \"$0 node=2\"; exec sleep 100"'
  run -255 fabric-sim run -- sh -c "$script" kill
  lacks "$output" 'ssh: '
  run -255 fabric-sim run -- sh -c "$script" crash
  contains "$output" 'ssh: Timeout, server fabric-node2 not responding'
}

@test "ssh does not get across a partition, but waits for a short one" {
  run -255 fabric-sim run --fault 'partition node=2 tcp=true' -- ssh -o ConnectTimeout=1 fabric-node2 true
  contains "$output" 'No route to host'
  run -0 fabric-sim run --fault 'partition node=2 tcp=true for=1s' -- ssh -o ConnectTimeout=60 fabric-node2 true
}
