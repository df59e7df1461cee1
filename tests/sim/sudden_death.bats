#!/usr/bin/env bats
# A process is killed at a random moment: its peer hears of it, and neither hangs nor crashes.
# FABRIC_KILLS sets how many moments each test tries, and FABRIC_KILL_SEED which ones.
# shellcheck disable=SC2016  # scripts for an inner shell

load ../lib/fabric

: "${FABRIC_KILLS:=15}" "${FABRIC_KILL_SEED:=1}"

setup() {
  fabric_setup
  export TRANSFER=$PREFIX/libexec/fabric-sim/transfer TMPDIR=$HOME/runs
  as_user mkdir "$TMPDIR"
  RANDOM=$FABRIC_KILL_SEED
}

# survives RULE ARGUMENT...: the run prints the survivor's exit status, where 1 is a reported error.
survives() {
  run -0 --separate-stderr fabric-sim run --quiet --time-scale 100 --timeout 60s --fault "$@"
  [[ $output == [01] ]] || fail "under '$1' the survivor ended with '$output'"
  heard=$((heard + output))
  equals "$(find "$TMPDIR" -mindepth 2)" ''
}

@test "the server dies, at any time from before the request on" {
  heard=0
  for ((kill = 0; kill < FABRIC_KILLS; kill++)); do
    # By the clock to reach the connection's steps, and by completions to reach the transfer.
    ((kill % 2)) && moment="at=$((RANDOM % 12000))us" || moment="after=$((RANDOM % 99))"
    survives "kill node=2 $moment" --server '"$TRANSFER"' -- bash -c '
      "$TRANSFER" "$FABRIC_ADDR_2"; echo $?
      until grep -q "\"name\":\"kill\"" "$FABRIC_RUN/trace.jsonl"; do sleep 0.01; done'
  done
  ((heard > 0))
}

@test "the client dies, at any time after it has connected" {
  heard=0
  as_user mkfifo status
  for ((kill = 0; kill < FABRIC_KILLS; kill++)); do
    survives "kill node=3 after=$((RANDOM % 99))" --nodes 3 --server '"$TRANSFER"; echo $? >status' -- \
      bash -c 'fabric-sim on 3 -- "$TRANSFER" "$FABRIC_ADDR_2"; cat status'
  done
  ((heard > 0))
}
