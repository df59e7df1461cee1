#!/usr/bin/env bats
# `fabric-sim fault`: changing the rules of a run that is under way.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

# Starts a run that lasts until the test is over, and sets RUN to its directory.
start_run() {
  start_fabric_sim run --quiet "$@" -- sh -c 'echo "$FABRIC_RUN" >run.new; mv run.new run; exec sleep 600'
  STARTED=$!
  eventually test -e run
  RUN=$(<run)
}

teardown() {
  [[ -n ${STARTED-} ]] || return 0
  kill "$STARTED"
  wait "$STARTED" || true
}

stopped() { grep -q '^State:.T' "/proc/$1/status"; }
running() { ! stopped "$1"; }

@test "rules are added, listed and removed from inside a run" {
  run -0 fabric-sim run --quiet -- sh -ec '
    fabric-sim fault add "drop rate=2.0%"
    fabric-sim fault add hold-completion op=write
    fabric-sim fault remove 1
    fabric-sim fault list | tr -s " "
    fabric-sim fault remove all
    fabric-sim fault list | wc -l'
  equals "$output" $'1\n2\n ID MATCHED FIRED RULE\n 2 0 0 hold-completion op=write\n1'
}

@test "a live rule takes effect, and stops when it is removed" {
  run -0 fabric-sim run --quiet -- sh -ec '
    id=$(fabric-sim fault add fail call=ibv_open_device errno=EIO)
    ibv_devinfo >/dev/null 2>&1 || echo failed
    fabric-sim fault list | tr -s " " | tail -n 1
    fabric-sim fault remove "$id"
    ibv_devinfo >/dev/null'
  equals "$output" $'failed\n 1 1 1 fail call=ibv_open_device errno=EIO'
}

@test "another terminal pauses a node and releases it" {
  start_run
  as_user "$PREFIX/bin/fabric-sim" on --run "$RUN" 2 -- sh -c 'echo $$ >pid.new; mv pid.new pid; exec sleep 600' &
  eventually test -e pid
  run -0 fabric-sim fault add --run "$RUN" pause node=2
  eventually stopped "$(<pid)"
  run -0 fabric-sim fault release --run "$RUN"
  eventually running "$(<pid)"
}

@test "a mistake is refused, and changes nothing" {
  start_run --fault drop
  run -125 fabric-sim fault add --run "$RUN" dorp
  contains "$output" "did you mean 'drop'?"
  run -125 fabric-sim fault add --run "$RUN" kill node=3
  contains "$output" 'the run has only 2'
  run -125 fabric-sim fault remove --run "$RUN" 1 7
  contains "$output" 'there is no rule 7'
  run -0 fabric-sim fault list --run "$RUN"
  equals "${#lines[@]}" 2
}

@test "only its owner can change a run" {
  start_run
  equals "$(stat -c %a "$RUN" "$RUN/board")" $'700\n600'
  ((EUID == 0)) || skip 'only root can be a second user'
  local stranger=(setpriv --reuid=65533 --regid=65533 --clear-groups)
  run -125 "${stranger[@]}" "$PREFIX/bin/fabric-sim" fault add --run "$RUN" drop
  contains "$output" 'not the directory of a live run of yours'
  run -125 "${stranger[@]}" env FABRIC_RUN="$RUN" "$PREFIX/bin/fabric-sim" fault add drop
  contains "$output" 'Permission denied'
  run -0 fabric-sim fault list --run "$RUN"
  equals "${#lines[@]}" 1
}
