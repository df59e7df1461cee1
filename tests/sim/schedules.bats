#!/usr/bin/env bats
# Schedules: explored, replayed, shrunk and debugged.
# shellcheck disable=SC2016  # scripts for the shell inside a run

export FABRIC_TEST_LIMIT=600
load ../lib/fabric

setup() {
  [[ $(uname -m) == x86_64 ]] || skip "--exact needs x86-64"
  fabric_setup
  keep_runs_in_memory
}

# find_race PROGRAM: tries up to 200 schedules, ten at a time. Sets SEED, and FOUND to the recording.
find_race() {
  for ((SEED = 1; SEED < 200; SEED += 10)); do
    run fabric-sim sweep --schedules 10 --seed $SEED --no-check --out "$1" -- "$1"
    FOUND=$(echo "$1"/trial-*)
    ((status == 0)) || { equals "$status" 1 && return; }
  done
  fail "no schedule broke $1"
}

@test "each planted race is found, and those schedules leave its twin alone" {
  for race in 'lost_wakeup:hang: the command waits in ibv_get_cq_event' \
    'disconnect_against_post:dat_ep_post_send returned DAT_INVALID_HANDLE' \
    'early_data:data came for a connection that has no session' \
    'late_consumer:the EVD overflowed' \
    'destroy_against_event:dat_ep_post_recv returned DAT_INVALID_HANDLE'; do
    program=${race%%:*}
    find_race "$program"
    contains "$output$(cat "$program"/trial-*/output.txt)" "${race#*:}"
    run -0 fabric-sim sweep --schedules 10 --seed "$SEED" -- "${program}_corrected"
    contains "$output" '10 trials: 10 passed'
  done
}

@test "a race repeats, shrinks to the one line that matters, and is the same under gdb" {
  find_race lost_wakeup
  run -124 fabric-sim replay --times 5 "$FOUND"
  contains "$output" '5 of 5 went as recorded'

  run -0 fabric-sim shrink "$FOUND" --out small
  [[ $output =~ waits\ [0-9]+ms\ at\ ibv_(poll_cq|req_notify_cq),\ in\ consume\ at\ lost_wakeup.c: ]]
  run -124 eval "${lines[-1]}"
  contains "$output" 'with 1 preemption'
  run -0 fabric-sim report small
  contains "$output" 'in consume at lost_wakeup.c:'

  run -124 fabric-sim replay --debug 1 small -- -batch -ex 'tbreak consume' -ex continue -ex next -ex next \
    -ex 'shell sleep 0.2' -ex continue -ex backtrace
  contains "$output" 'Temporary breakpoint 1, consume'
  [[ $output =~ \#[0-9]+\ .*\ in\ sleep_until_notified ]]
  contains "$output" '1 of 1 went as recorded'
}

@test "a gdb that never connects does not hold the run up" {
  run -0 fabric-sim run --exact --seed 1 --out devices -- ibv_devices
  run -0 fabric-sim replay --debug 1 devices -- --no-such-option
  contains "$output" '1 of 1 went as recorded'
}

@test "a program that spins on memory is the same under gdb" {
  run -0 fabric-sim run --exact --seed 1 --out spun --server 'ib_write_lat -n 10' -- ib_write_lat -n 10 '{server}'
  run -0 fabric-sim replay --debug 2 spun -- -batch -ex 'set breakpoint pending on' -ex 'break ibv_destroy_qp' \
    -ex continue -ex delete -ex continue
  contains "$output" 'hit Breakpoint 1'
  contains "$output" 'exited normally'
  contains "$output" '1 of 1 went as recorded'
}

@test "shrink reduces faults and preemptions together" {
  run -1 fabric-sim run --exact --seed 1 --out bad --fault 'drop rate=5%' --fault 'partition after=50' \
    --server "$TRANSFER" -- "$TRANSFER" '{server}'
  run -0 fabric-sim shrink bad
  contains "${lines[-1]}" '--preempt none'
  lacks "${lines[-1]}" 'drop'
}

@test "a replay that diverges says where, and why it may have" {
  echo 1 >seconds
  run -0 fabric-sim run --exact --seed 1 --out first -- sh -c 'sleep "$(cat seconds)"; true'
  echo 2 >seconds
  run -0 fabric-sim replay first
  [[ $output =~ diverged:\ at\ hand-over\ [0-9]+\ it\ has\ .*\ at\ 2.*,\ and\ the\ recording\ .*\ at\ 1.*likely\ cause ]]
  contains "$output" '0 of 1 went as recorded'
}

@test "a rule that the run adds to itself is replayed with it" {
  run -0 fabric-sim run --exact --seed 1 --out live --server 'rping -s -C 20' -- \
    sh -c 'fabric-sim fault add "drop rate=10%" && rping -c -C 20 -a {server}'
  (($(count_records live '"name":"drop"') > 0))
  run -0 fabric-sim replay live
  contains "$output" '1 of 1 went as recorded'
}

@test "faults are tried under several schedules" {
  run -0 fabric-sim sweep --schedules 2 --points packets --each 1 --list -- lost_wakeup
  [[ $output =~ drop[^$'\n']*\ \+\ schedule\ [0-9]+ ]]
  equals "$(grep -oP 'schedule \d+' <<<"$output" | sort | uniq -d)" ''
}

@test "what cannot be debugged is refused" {
  run -0 fabric-sim run --out plain -- true
  run -125 fabric-sim replay --debug 1 plain
  contains "$output" 'recorded with --exact'
  run -0 fabric-sim run --exact --out exact -- true
  run -125 fabric-sim replay --debug 2 exact
  contains "$output" 'no program uses RDMA on node 2'
}

@test "our provider keeps to its model in many schedules, with faults" {
  RC_PARAMS='seed=1 max_success=50 noshrink=1' run -0 fabric-sim run --exact --seed 1 --time-scale 100 -- dat_walk short
  contains "$output" '50 walks passed'
  for reached in 'checked '{send,write} DAT_DTO_ERR_FLUSHED DAT_CONNECTION_EVENT_{ESTABLISHED,DISCONNECTED}; do
    contains "$output" $'\t'"$reached"$'\n'
  done
}
