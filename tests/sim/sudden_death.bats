#!/usr/bin/env bats
# A process is killed at a random moment: its peer hears of it and neither hangs nor crashes, and
# nothing is left. FABRIC_KILLS sets how many moments a test tries, and FABRIC_KILL_SEED which ones.

load ../lib/fabric

: "${FABRIC_KILLS:=18}" "${FABRIC_KILL_SEED:=$RANDOM}"
FABRIC_TEST_LIMIT=$((FABRIC_TEST_LIMIT + FABRIC_KILLS))

setup() {
  fabric_setup
  export TMPDIR=$HOME/t
  as_user mkdir "$TMPDIR"
  echo "FABRIC_KILL_SEED=$FABRIC_KILL_SEED"
}

# Every process of this test's runs has the variable.
no_process_left() { ! env -u TMPDIR grep -qsxzF "TMPDIR=$TMPDIR" /proc/[0-9]*/environ; }

dies() {
  run -0 fabric-sim run --quiet --time-scale 100 -- sudden_death "$1" "$FABRIC_KILLS" "$FABRIC_KILL_SEED"
  printf '# %s\n' "${lines[@]}" >&3
  equals "$(ls "$TMPDIR")" ''
}

@test "the server dies, in set-up, transfer or teardown" { dies server; }

@test "the client dies, in set-up, transfer or teardown" { dies client; }

@test "fabric-sim itself is killed, at any time in a run" {
  job=(run --quiet --server "$PREFIX/libexec/fabric-sim/transfer" -- "$PREFIX/libexec/fabric-sim/transfer" '{server}')
  began=${EPOCHREALTIME/[.,]/}
  run -0 fabric-sim "${job[@]}"
  microseconds=$((${EPOCHREALTIME/[.,]/} - began))

  RANDOM=$FABRIC_KILL_SEED
  for ((kill = 0; kill < FABRIC_KILLS; kill += 4)); do
    start_fabric_sim "${job[@]}"
    sleep "$((microseconds * RANDOM / 32768))e-6"
    kill -KILL $! 2>/dev/null || true
    wait $! || true
    eventually no_process_left
    # Only before its supervisor exists can a run leave a directory, and then it has no board.
    equals "$(find "$TMPDIR" -name board)" ''
  done
  find "$TMPDIR" -mindepth 1 -maxdepth 1 -exec touch -d '1 hour ago' {} +
  run -0 fabric-sim run -- true
  equals "$(ls "$TMPDIR")" ''
}
