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
  run -1 patient_sweep --points calls --each 2 --all-leaks -- leak_on_error
  equals "$(findings)" 'leak: node 1 never frees ibv_mr, ibv_pd'
  contains "$output" "--fault 'fail call=ibv_reg_mr node=1 nth=2'"
  run -0 patient_sweep --all-leaks -- leak_on_error_corrected
}

@test "the leak of a process that fails anyway is no finding unless asked for, and any other is" {
  run -0 patient_sweep --points calls --each 2 -- leak_on_error
  as_user cc -x c -o forgiving - -libverbs <<<'
    #include <infiniband/verbs.h>
    int main(void) {
      struct ibv_device** all = ibv_get_device_list(0);
      struct ibv_context* device = all ? ibv_open_device(all[0]) : 0;
      struct ibv_pd* pd = device ? ibv_alloc_pd(device) : 0;
      if (pd && ibv_dealloc_pd(pd) == 0) ibv_close_device(device);
    }'
  run -1 patient_sweep --points calls -- ./forgiving
  equals "$(findings)" 'leak: node 1 never frees ibv_context'
}

@test "misuse is a finding, told once if it needs no fault" {
  run -1 patient_sweep --points packets --each 1 -- never_drains
  [[ $(findings) == 'misuse: '* && $(findings | wc -l) == 1 ]]
  contains "$output" '1 misuse'
  run -122 as_user sh -c "$(sed -n 's/^  repeat: *//p' <<<"$output")"
  lacks "$output" fired
  run -0 patient_sweep --points packets --each 1 --no-check -- never_drains
}

@test "misuse that only a fault brings is repeated by replay, and kept by shrink" {
  run -1 patient_sweep --points completions --each 1 --out out -- sh -c 'leak_on_error_corrected || never_drains'
  [[ $(findings) == 'misuse: '* ]]
  run -122 fabric-sim replay out/trial-*
  contains "$output" '1 of 1 went as recorded, with 1 fault: --check found '
  run -0 fabric-sim shrink out/trial-* --trials 1
}

@test "--verify gives the verdict on what a command that claims success has made" {
  # shellcheck disable=SC2016
  local verify=(--verify 'grep -q sent "$FABRIC_TMP/log"') work='leak_on_error_corrected && echo sent >"$FABRIC_TMP/log"'
  run -0 patient_sweep --points packets --each 1 "${verify[@]}" -- sh -c "$work"
  run -1 patient_sweep --points packets --each 1 "${verify[@]}" --out out -- sh -c "$work; true"
  [[ $(findings) == 'wrong: --verify exited with status 2'* ]]
  run -123 as_user sh -c "$(sed -n 's/^  repeat: *//p' <<<"$output")"
  contains "$output" 'fabric-sim: --verify exited with status 2'
  run -0 fabric-sim shrink out/trial-* --trials 1
  run -125 patient_sweep --verify false -- leak_on_error_corrected
  contains "$output" 'passes when left alone, but --verify exited with status 1'
}

@test "a server that is stuck after its client has gone is found, and one that awaits a client is not" {
  # The tutorial's program with its client mended, and a server that waits for each block.
  sed 's|/\* The adapter sends.*|return 1;|' "$BATS_TEST_DIRNAME/../../examples/tutorial/upload.c" >upload.c
  sed -i 's/ibv_poll_cq(id->recv_cq, 1,/rdma_get_recv_comp(id,/' upload.c
  cc -g -o upload upload.c -lrdmacm -libverbs
  run -1 fabric-sim sweep --points calls --each 1 --out out \
    --role 'store restart=10ms -- ./upload' -- ./upload '{store}'
  [[ $(findings) == 'stuck: role store has lost its client, and waits in ibv_get_cq_event'* ]]
  equals "$(findings | wc -l)" 1
  contains "$output" "  at:      rdma_get_recv_comp < receive_blocks at upload.c:"
  equals "$(jq -r '.trials[] | select(.rules[0] == "fail call=rdma_connect node=1 nth=1") | .outcome' out/sweep.json)" handled
  run -1 as_user sh -c "$(sed -n 's/^  repeat: *//p' <<<"$output")"
  [[ $output == *'upload on node 2 '*'waits in ibv_get_cq_event'*'receive_blocks at upload.c:'* ]]
  run -0 --separate-stderr fabric-sim shrink out/trial-* --trials 1
  contains "$output" --linger
}

@test "crashes are one finding if their stack is the same, whatever the error, and else two" {
  as_user cc -g -x c -o careless - -libverbs <<<'
    #include <infiniband/verbs.h>
    #include <stdlib.h>
    int main(void) {
      struct ibv_device** all = ibv_get_device_list(0);
      struct ibv_context* device = all ? ibv_open_device(all[0]) : 0;
      if (!device) abort();
      for (int i = 0; i < 2; ++i) {
        struct ibv_pd* pd = ibv_alloc_pd(device);
        if (!pd && i == 0) abort();
        if (!pd) abort();
        ibv_dealloc_pd(pd);
      }
      return ibv_close_device(device) != 0;
    }'
  run -1 patient_sweep --points calls -- ./careless
  equals "$(findings | wc -l)" 3
  equals "$(grep -oP '^  at: +abort < main at <stdin>:\K\d+' <<<"$output" | sort -n | xargs)" '7 10 11'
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
