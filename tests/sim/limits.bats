#!/usr/bin/env bats
# What docs/limits.md promises: each limit can be reached, and what is past it is refused.
# shellcheck disable=SC2016  # scripts for an inner shell

load ../lib/fabric

# refused MESSAGE OPTION...
refused() {
  run -125 fabric-sim run "${@:2}" -- true
  contains "$output" "$1"
}

repeat() { printf "%$2s" '' | tr ' ' "$1"; }

@test "the last device of the last node carries traffic" {
  run -0 fabric-sim run --nodes 250 --devices 4 --time-scale 1000000 -- sh -c '
    fabric-sim on 250 -- ibv_rc_pingpong -d rxe3 -g 1 -n 1 &
    until ibv_rc_pingpong -d rxe3 -g 1 -n 1 "$FABRIC_ADDR_250"; do sleep 0.05; done; wait $!'
  refused '1 to 250' --nodes 251
  refused '1 to 4' --devices 5
  for backend in rxe vm; do
    refused 'room for 64' --backend $backend --nodes 65
    refused 'is for --backend sim' --backend $backend --devices 2
  done
}

@test "the time scale and an adapter's name" {
  name=$(repeat n 255)
  IA_NAME=$name run -0 fabric-sim run --time-scale 0.001 --ia-alias "$name" -- limits_test --gtest_filter='Dat*'
  contains "$output" '[  PASSED  ] 1 test'
  refused '1 to 255' --ia-alias "${name}n"
  refused '0.001 to 1000000' --time-scale 0.00099
  refused '0.001 to 1000000' --time-scale 1000001
}

@test "the length of a rule, and of a duration" {
  rule="drop$(repeat ' ' 988)at=1000h"
  run -0 fabric-sim run --save s.toml --fault "$rule" -- true
  refused 'at most 1000 characters' --fault "${rule/ /  }"
  refused 1000h --fault 'drop at=3600001s'
}

@test "the size of a scenario, and of its lines" {
  { echo 'version = 1' && yes "$(repeat '#' $((16 << 10)))"; } | head -c $((8 << 20)) >s.toml
  run -0 fabric-sim run --scenario s.toml -- true
  echo >>s.toml
  refused 'at most 8 MiB' --scenario s.toml
}

@test "the device's sizes, and the processes of a node" {
  run -0 fabric-sim run -- limits_test --gtest_filter='Limits.*'
  contains "$output" '[  PASSED  ] 7 tests'
  contains "$output" 'a node takes at most 254 RDMA processes at once'
}

@test "the size of dat.conf" {
  padded='{ cat "$DAT_OVERRIDE" && yes "$(printf "#%0999d" 0)"; } | head -c "$0" >dat.conf
          DAT_OVERRIDE=dat.conf limits_test --gtest_filter="Dat*"'
  run -0 fabric-sim run -- sh -c "$padded" $((4 << 20))
  run -1 fabric-sim run -- sh -c "$padded" $(((4 << 20) + 1))
  contains "$output" 'dat.conf: File too large'
}

@test "a capture stops at its size, and the run goes on" {
  run -0 fabric-sim run --pcap kept --server 'rping -s -C 1' -- sh -c '
    capture=$FABRIC_RUN/capture.pcap
    truncate -s $(((1 << 30) - 1)) "$capture"
    rping -c -C 1 -a {server} || exit
    echo "over by $(($(stat -c %s "$capture") - (1 << 30)))"
    truncate -s 0 "$capture"'
  contains "$output" 'the capture is cut short'
  [[ $output =~ 'over by '[0-9]{3}$'\n' ]]
}
