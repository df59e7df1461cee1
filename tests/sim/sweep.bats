#!/usr/bin/env bats
# `fabric-sim sweep` on the programs of examples/bugs.

load ../lib/sweep

# A planted bug must show in a small part of the usual sweep, and its twin must pass the whole. Only
# a sweep that is meant to find a hang has a timeout that a busy machine could reach.
patient_sweep() { fabric-sim sweep --timeout 100s "$@"; }

sweep_pair() { fabric-sim sweep "${@:2}" --server "$1 server" -- "$1" '{server}'; }

@test "an unchecked registration is a crash, which the printed command repeats" {
  run -1 patient_sweep --points calls --each 1 -- unchecked_registration
  [[ $(findings) == crash:*', after ibv_reg_mr failed' ]]
  run ! as_user sh -c "$(sed -n 's/^  repeat: *//p' <<<"$output")"
  [[ $output == *'died of SIGSEGV'* || $output == *Sanitizer* || $output == *'runtime error'* ]]
  run -0 patient_sweep -- unchecked_registration_corrected
}

@test "the printed command keeps a script's lines and control characters" {
  run -1 patient_sweep --points packets --each 1 -- sh -c \
    $'# first\nleak_on_error_corrected && exit\nprintf "[\t\033]"; kill -ABRT $$ # last'
  lacks "$output" $'\033'
  run -134 as_user sh -c "$(sed -n '/^  repeat:/,/# last/ { s/^  repeat://; p }' <<<"$output")"
  contains "$output" $'[\t\033]'
}

@test "a scenario that names no time scale leaves the sweep's own" {
  as_user fabric-sim run --save saved.toml -- leak_on_error
  patient_sweep --scenario saved.toml --points packets --each 1 --out out
  contains "$(jq -r '.arguments | join(" ")' out/sweep.json)" '--time-scale 100'
}

@test "a sanitizer's report is a crash, though its exit status is an ordinary one" {
  run -1 patient_sweep --points connections,packets --each 1 -- sh -c \
    'leak_on_error_corrected || { echo "SUMMARY: AddressSanitizer: SEGV a.c:7 in f"; exit 1; }'
  contains "$(findings)" 'crash: AddressSanitizer: SEGV a.c:7 in f'
}

@test "a leak on an error path is found" {
  run -1 patient_sweep --points calls --each 2 -- leak_on_error
  equals "$(findings)" 'leak: node 1 never frees ibv_mr, ibv_pd'
  contains "$output" "--fault 'fail call=ibv_reg_mr node=1 nth=2'"
  run -0 patient_sweep -- leak_on_error_corrected
}

@test "a lost wake-up is a hang" {
  run -1 fabric-sim sweep --points completions --each 1 -- lost_wakeup
  contains "$(findings)" 'hang: the command waits in ibv_get_cq_event'
  contains "$output" 'stall call=ibv_req_notify_cq'
  run -0 patient_sweep -- lost_wakeup_corrected
}

@test "an ignored BROKEN is a hang" {
  run -1 sweep_pair ignored_broken --points completions,packets --each 1
  contains "$(findings)" 'after DAT_CONNECTION_EVENT_BROKEN'
  run -0 sweep_pair ignored_broken_corrected --timeout 100s
}

@test "an ignored overflow is a hang" {
  run -1 sweep_pair ignored_overflow --points evds --each 2
  contains "$(findings)" 'hang: the command waits in dat_evd_wait'
  contains "$output" "--fault 'overflow-evd stream="
  lacks "$(findings)" 'outside any RDMA call'
  run -0 sweep_pair ignored_overflow_corrected --timeout 100s
}

@test "a budget stops a sweep, and --resume finishes it" {
  local sweep=(patient_sweep --points calls --each 1 --out out)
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
  TMPDIR=$PWD/tmp start_fabric_sim sweep --points completions --timeout 1000s --out out -- lost_wakeup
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
  random() { patient_sweep --random 6 --points connections,packets,completions "$@"; }
  run -0 --separate-stderr random --list --seed 5 -- unchecked_registration_corrected
  equals "${#lines[@]}" 6
  equals "$(random --list --seed 5 -- unchecked_registration_corrected)" "$output"
  run -0 random --seed 5 -- unchecked_registration_corrected
  contains "$output" 'no findings in 6 trials'
}

@test "on a terminal there is a progress bar" {
  run -0 as_user script -qec \
    'fabric-sim sweep --points completions --each 1 --jobs 1 --timeout 100s -- lost_wakeup_corrected' \
    /dev/null </dev/null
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
