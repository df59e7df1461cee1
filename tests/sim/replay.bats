#!/usr/bin/env bats
# Seeds, `fabric-sim replay` and `fabric-sim shrink`.
# shellcheck disable=SC2154  # bats sets $stderr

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
