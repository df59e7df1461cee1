#!/usr/bin/env bats
# Seeds, `fabric-sim replay` and `fabric-sim shrink`.
# shellcheck disable=SC2154,SC2016  # bats sets $stderr; scripts are quoted for an inner shell

load ../lib/fabric

export FABRIC_TEST_LIMIT=600
keep_runs_in_memory

# lossy OUT SEED MESSAGES: a single-threaded client and server, one packet in twenty lost.
lossy() {
  fabric-sim run --out "$1" --seed "$2" --fault 'drop rate=5%' --time-scale 1000 \
    --server "ignored_broken_corrected server $3" -- \
    env "${RETRIES:-DAPL_ACK_RETRY=6}" ignored_broken_corrected '{server}' "$3"
}

pins() { jq -r 'select(.kind == "fault") | .pin' "$1/trace.jsonl" | sort; }

@test "two runs with one seed make the same fault decisions, and another seed does not" {
  lossy first 7 300
  lossy second 7 300
  lossy other 8 300
  (($(pins first | wc -l) >= 10))
  equals "$(pins second)" "$(pins first)"
  [[ $(pins other) != "$(pins first)" ]]
}

@test "a failure after some 50 drops shrinks to at most 3 rules, which replay 20 times of 20" {
  # With one retry, the connection breaks when one message is unlucky twice.
  RETRIES=DAPL_ACK_RETRY=1 run -1 lossy bad 49 700
  (($(pins bad | wc -l) >= 50))
  run -1 fabric-sim replay bad/trace.jsonl
  contains "$output" '1 of 1 went as recorded'

  run -0 --separate-stderr fabric-sim shrink bad --trials 1 --timeout 100s --out small
  (($(grep -o -- --fault <<<"$output" | wc -l) <= 3))
  run -1 as_user sh -c "$output"
  contains "$output" 'the connection broke'
  run -1 fabric-sim replay small --times 20
  contains "$output" '20 of 20 went as recorded'
}

@test "replay says when the run diverges" {
  as_user sh -c 'echo leak_on_error >program'
  run -1 fabric-sim run --out out --fault 'fail call=ibv_reg_mr nth=2' -- sh program
  as_user sh -c 'echo unchecked_registration >program'
  run -123 fabric-sim replay out
  contains "$output" "diverged: it never came to 'fail call=ibv_reg_mr node=1 nth=2'"
  contains "$output" 'before, the command exited with status 1; now, the command exited with status 0'
}

@test "shrink repeats its trials for a failure that needs a race" {
  # The fault shows in only every third run that has it.
  as_user tee program >/dev/null <<'END'
leak_on_error_corrected && exit
echo >>failures
[ $(($(wc -l <failures) % 3)) != 1 ]
END
  run -1 fabric-sim run --out out --fault 'stall call=ibv_modify_qp by=1ms every=1' \
    --fault 'fail call=ibv_reg_mr nth=2' -- sh program
  run -0 --separate-stderr fabric-sim shrink out --timeout 100s
  contains "$stderr" 'with 1 fault, it came in 1 of 3 trials'
  contains "$output" "run --fault 'fail call=ibv_reg_mr node=1 nth=2' --seed"
}

@test "shrink can keep an event, for a program that exits with 0 whatever happens" {
  fabric-sim run --out out --fault 'delay-completion by=1ms nth=1' \
    --fault 'fail-completion status=LOC_LEN_ERR nth=2' -- sh -c 'leak_on_error; true'
  run -125 fabric-sim shrink out
  contains "$output" 'name it with --seen'
  run -0 --separate-stderr fabric-sim shrink out --timeout 100s --seen LOC_LEN_ERR
  contains "$output" fail-completion
  lacks "$output" delay-completion
}

@test "what cannot be replayed or shrunk is refused" {
  run -125 fabric-sim replay nowhere
  contains "$output" 'nowhere: no such file'
  run -125 fabric-sim shrink .
  contains "$output" 'holds no finished run'
  run -1 fabric-sim run --out out --fault 'stall call=ibv_reg_mr by=1ms' -- sh -c 'leak_on_error; false'
  run -125 fabric-sim shrink out
  contains "$output" 'with no fault at all, the command exited with status 1'
  as_user cp out/run.json out/other.json
  run -125 fabric-sim replay out/other.json
  contains "$output" 'nor one of its files'
  whole=$(<out/trace.jsonl)
  for loss in d '/"kind":"fault"/d' '/"kind":"exit"/d'; do
    sed "$loss" <<<"$whole" >out/trace.jsonl
    run -125 fabric-sim replay out
    contains "$output" 'lacks part of its run'
  done
  echo '{"time":' >>out/trace.jsonl
  run -125 fabric-sim replay out
  contains "$output" 'damaged lines'
}

@test "more firings than a run can have rules are replayed, each at its place" {
  stream='ib_write_bw -F -x 1 -s 4096 -m 1024 -n 9000'
  run -0 fabric-sim run --out out --seed 1 --fault 'duplicate rate=95% op=write' --fault 'drop rate=1%' \
    --fault 'stall call=ibv_post_send by=1us every=9' --time-scale 100 \
    --server "$stream" -- sh -c "$stream {server}"
  (($(pins out | wc -l) > 32768))
  run -0 fabric-sim replay out --out again
  contains "$output" '1 of 1 went as recorded'
  [[ $(pins again) == "$(pins out)" ]]
  (($(jq '.rules | length' again/run.json) <= 4))
}

@test "shrink finds the one fault that matters among dozens" {
  run -1 fabric-sim run --out out --seed 1 --fault 'drop rate=10%' --time-scale 1000 \
    --fault 'fail call=dat_ep_post_send nth=350' \
    --server 'ignored_broken_corrected server 400' -- ignored_broken_corrected '{server}' 400
  (($(pins out | wc -l) > 40))
  run -0 --separate-stderr fabric-sim shrink out --trials 1 --timeout 100s
  contains "$output" "run --fault 'fail call=dat_ep_post_send node=1 "
  equals "$(grep -o -- --fault <<<"$output" | wc -l)" 1
}

@test "a rule that the run adds for itself makes the same decisions in a replay" {
  fabric-sim run --out out --fault 'stall call=dat_lmr_create by=1us every=1' --time-scale 1000 \
    --server 'fabric-sim fault add drop rate=5%; ignored_broken_corrected server 200' -- \
    ignored_broken_corrected '{server}' 200
  run -0 fabric-sim replay out --out again
  (($(pins out | grep -c ^drop) >= 5))
  equals "$(pins again)" "$(pins out)"
  equals "$(jq '[.rules[] | select(.live)] | length' again/run.json)" 1
}

@test "rules that were added and removed from another terminal are so again in a replay" {
  start_fabric_sim run --out out -- sh -c 'echo "$FABRIC_RUN" >run.new; mv run.new run
    while ibv_devinfo; do :; done >/dev/null 2>&1; touch failed
    until ibv_devinfo; do :; done >/dev/null 2>&1; exit 7'
  local command=$!
  eventually test -e run
  fabric-sim fault add --run "$(<run)" fail call=ibv_open_device
  eventually test -e failed
  sleep 1 # so that a replay on a busy machine is in time to meet the rule
  fabric-sim fault remove --run "$(<run)" 1
  wait "$command" || true
  for recording in out again; do
    run -7 fabric-sim replay $recording --out again --timeout 60s
    contains "$output" '1 of 1 went as recorded, with 1 fault'
  done
  [[ $(<again/pins.txt) == 'fail call=ibv_open_device; added '*'; removed '* ]]
}

@test "a recording keeps the variables of RDMA libraries but no secret, and replay and shrink use them" {
  program=(sh -c 'leak_on_error || test "$UCX_TLS" != "rc x"')
  UCX_TLS='rc x' FI_PROVIDER=verbs UCX_AUTH_TOKEN=hunter2 OTHER=hunter2 \
    run -1 fabric-sim run --out out --fault 'fail call=ibv_reg_mr nth=2' -- "${program[@]}"
  run ! grep -r hunter2 out
  run -1 fabric-sim replay out
  contains "$output" "set as in the recorded run: FI_PROVIDER=verbs UCX_TLS='rc x'"
  UCX_TLS=ud OMPI_MCA_pml=ucx run -0 fabric-sim replay out
  contains "$output" "UCX_TLS=ud now, but it was 'rc x' in the recorded run"
  contains "$output" 'OMPI_MCA_pml=ucx now, but it was not set in the recorded run'
  contains "$output" 'the run diverged'
  run -0 --separate-stderr fabric-sim shrink out --trials 1 --timeout 100s
  run -1 as_user sh -c "$output"
}

@test "shrink keeps a scenario's roles and restarts, in a command that repeats its failure" {
  cp "$BATS_TEST_DIRNAME"/../../examples/cluster/{mirror.c,restart.toml} .
  cc -o mirror mirror.c -lrdmacm -libverbs
  run -0 fabric-sim run --scenario restart.toml --fault 'duplicate every=8' --out out
  (($(pins out | wc -l) > 20))
  run -0 --separate-stderr fabric-sim shrink out --trials 1 --seen RETRY_EXC_ERR --out small
  contains "$output" "run --nodes 3 --fault 'crash node=2 after=40' --seed"
  for again in "$output" 'fabric-sim replay small'; do
    run -0 as_user sh -c "$again"
    contains "$output" 'role east was restarted once'
    contains "$output" 'east | has all 100 records'
  done
}
