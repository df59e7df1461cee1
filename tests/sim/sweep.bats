#!/usr/bin/env bats
# `fabric-sim sweep`: on the programs of examples/bugs, and on stock ones.

load ../lib/fabric

# A sweep is hundreds of runs.
export FABRIC_TEST_LIMIT=600

sweep_pair() { fabric-sim sweep "${@:2}" --server "$1 server" -- "$1" '{server}'; }

# The first line of each finding.
findings() { grep -E '^(crash|hang|leak): ' <<<"$output"; }

outcomes() { jq -r '.trials[] | .outcome' "$1/sweep.json"; }

@test "an unchecked registration is a crash, which the printed command repeats" {
  run -1 fabric-sim sweep -- unchecked_registration
  [[ $(findings) == crash:*', after ibv_reg_mr failed' ]]
  run ! as_user sh -c "$(sed -n 's/^  repeat: *//p' <<<"$output")"
  [[ $output == *'died of SIGSEGV'* || $output == *Sanitizer* || $output == *'runtime error'* ]]
  run -0 fabric-sim sweep -- unchecked_registration_corrected
}

@test "a sanitizer's report is a crash, though its exit status is an ordinary one" {
  run -1 fabric-sim sweep --points connections,packets --each 1 -- sh -c \
    'leak_on_error_corrected || { echo "SUMMARY: AddressSanitizer: SEGV a.c:7 in f"; exit 1; }'
  contains "$(findings)" 'crash: AddressSanitizer: SEGV a.c:7 in f'
}

@test "a leak on an error path is found" {
  run -1 fabric-sim sweep -- leak_on_error
  equals "$(findings)" 'leak: node 1 never frees ibv_mr, ibv_pd'
  contains "$output" "--fault 'fail call=ibv_reg_mr node=1 nth=2'"
  run -0 fabric-sim sweep -- leak_on_error_corrected
}

@test "a lost wake-up is a hang" {
  run -1 fabric-sim sweep -- lost_wakeup
  contains "$(findings)" 'hang: the command waits in ibv_get_cq_event'
  contains "$output" 'stall call=ibv_req_notify_cq'
  run -0 fabric-sim sweep -- lost_wakeup_corrected
}

@test "an ignored BROKEN is a hang" {
  run -1 sweep_pair ignored_broken
  contains "$(findings)" 'after DAT_CONNECTION_EVENT_BROKEN'
  run -0 sweep_pair ignored_broken_corrected
}

@test "an ignored overflow is a hang" {
  run -1 sweep_pair ignored_overflow
  contains "$(findings)" 'hang: the command waits in dat_evd_wait'
  contains "$output" "--fault 'overflow-evd stream="
  lacks "$(findings)" 'outside any RDMA call'
  run -0 sweep_pair ignored_overflow_corrected
}

@test "a sweep of stock rping runs to the end, and finds the hang that the manual shows" {
  run -1 fabric-sim sweep --each 1 --jobs 32 --out out --server 'rping -s -C 2' -- \
    rping -c -C 2 -a '{server}'
  lacks "$(outcomes out)" 'not run'
  findings | grep '^hang: the command waits in ibv_get_cq_event.*, after rdma_connect failed$'
}

@test "a sweep of stock dapltest runs to the end" {
  run -1 fabric-sim sweep --each 1 --jobs 32 --out out --server 'dapltest -T S -D fabric' -- \
    dapltest -T T -s '{server}' -D fabric -i 2 client SR 256 server SR 256
  lacks "$(outcomes out)" 'not run'
  contains "$(outcomes out)" hang
}

@test "a budget stops a sweep, and --resume finishes it" {
  local sweep=(fabric-sim sweep --points calls --each 1 --out out)
  run -0 "${sweep[@]}" --jobs 2 --budget 1ms -- leak_on_error_corrected
  contains "$output" 'add --resume to go on'
  equals "$(outcomes out | grep -vc 'not run')" 2
  local done_first
  done_first=$(jq -c '.trials[:2]' out/sweep.json)

  run -125 "${sweep[@]}" --resume -- leak_on_error
  contains "$output" 'holds another sweep'
  run -0 "${sweep[@]}" --resume -- leak_on_error_corrected
  lacks "$(outcomes out)" 'not run'
  equals "$(jq -c '.trials[:2]' out/sweep.json)" "$done_first"
}

@test "a signal stops a sweep, which keeps its results and leaves no files" {
  as_user mkdir tmp
  TMPDIR=$PWD/tmp start_fabric_sim sweep --timeout 1000s --out out -- lost_wakeup
  local status=0 sweeper=$!
  eventually test -s out/sweep.json
  kill -TERM "$sweeper"
  wait "$sweeper" || status=$?
  equals "$status" 143
  contains "$(outcomes out)" 'not run'
  equals "$(find tmp -name 'fabric-trials*')" ''
}

@test "shards together are the whole sweep" {
  list() { fabric-sim sweep --list --points calls --each 1 "$@" -- leak_on_error 2>/dev/null; }
  equals "$({ list --shard 1/2 && list --shard 2/2; } | sort)" "$(list | sort)"
  (($(list --shard 1/2 | wc -l) < $(list | wc -l)))
}

@test "random schedules go by the seed" {
  random() { fabric-sim sweep --random 6 --points connections,packets,completions "$@"; }
  run -0 --separate-stderr random --list --seed 5 -- unchecked_registration_corrected
  equals "${#lines[@]}" 6
  equals "$(random --list --seed 5 -- unchecked_registration_corrected)" "$output"
  run -0 random --seed 5 -- unchecked_registration_corrected
  contains "$output" 'no findings in 6 trials'
}

@test "on a terminal there is a progress bar" {
  run -0 as_user script -qec \
    'fabric-sim sweep --points completions --jobs 1 -- lost_wakeup_corrected' /dev/null </dev/null
  [[ $output =~ \[#+-*\]\ [0-9]+/[0-9]+\ trials,\ 0\ findings,\ about ]]
}

@test "a sweep that could show nothing is refused" {
  run -125 fabric-sim sweep -- sh -c 'echo its own words; exit 3'
  contains "$output" 'its own words'
  contains "$output" 'passes when left alone, but the command exited with status 3'
  run -125 fabric-sim sweep -- true
  contains "$output" 'reached no fault point'
  run -125 fabric-sim sweep --points call -- true
  contains "$output" "did you mean 'calls'"
  run -125 fabric-sim sweep --shard 3/2 -- true
  contains "$output" --shard
  run -125 fabric-sim sweep --resume -- true
  contains "$output" '--resume needs the --out'
}
