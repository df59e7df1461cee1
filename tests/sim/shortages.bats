#!/usr/bin/env bats
# A full disk or too few descriptors give a clear error: never a crash, a hang or a quiet success.
# shellcheck disable=SC2016  # scripts for an inner shell

load ../lib/fabric

NO_SPACE='No space left on device'
FILL='cat /dev/zero >"$FABRIC_RUN/filler" 2>/dev/null'

# on_small_disk SIZE ARGUMENT...: a run whose TMPDIR is a file system of that size, and is left empty.
on_small_disk() {
  as_user unshare -Urm true || skip 'this machine lets no user mount a small tmpfs'
  as_user mkdir -p s
  run as_user env TMPDIR="$PWD/s" unshare -Urm sh -c '
    mount -t tmpfs -o "size=$0" none s && fabric-sim run "$@"; status=$?; ls s >left; exit $status' "$@"
  equals "$(<left)" ''
}

needs_every_descriptor() {
  if ldd "$PREFIX/bin/fabric-sim" | grep -q libubsan; then skip 'UBSan needs descriptors too'; fi
}

@test "too few descriptors for the command" {
  needs_every_descriptor
  for ((limit = 4; ; ++limit)); do
    run as_user env TMPDIR="$PWD" prlimit --nofile="$limit" fabric-sim run --until BROKEN -- true
    equals "$(ls)" ''
    ((status != 0)) || break
    equals "$status" 125
    contains "$output" 'Too many open files'
  done
  ((limit > 4))
}

@test "too few descriptors for the program" {
  needs_every_descriptor
  transfer=$PREFIX/libexec/fabric-sim/transfer
  for ((limit = 5; ; ++limit)); do
    run fabric-sim run --time-scale 100 --server "$transfer" -- prlimit --nofile="$limit" "$transfer" '{server}'
    ((status != 0)) || break
    ((status == 1 || status == 125)) || fail "status $status with $limit descriptors"
    [[ $output == *'Too many open files'* || $output == *DAT_INSUFFICIENT_RESOURCES* ]] ||
      fail "no cause is named with $limit descriptors"
  done
  contains "$output" 'all 100 messages arrived'
  ((limit > 5))
}

@test "no room for what is to be kept" {
  as_user mkdir out
  for file in trace.jsonl run.json; do
    as_user ln -s /dev/full "out/$file"
    run -125 fabric-sim run --out out -- true
    contains "$output" "cannot write out/$file: $NO_SPACE"
    rm out/*
  done
  run -125 fabric-sim run --pcap /dev/full --server 'rping -s -C 1' -- rping -c -C 1 -a '{server}'
  contains "$output" "cannot write /dev/full: $NO_SPACE"
}

@test "no room to start" {
  on_small_disk 32k -- true
  equals "$status" 125
  [[ $output == "fabric-sim: "*": $NO_SPACE" ]]
  run -125 as_user prlimit --fsize=65536 fabric-sim run -- true
  contains "$output" 'File too large'
}

@test "the disk fills before a program opens the device" {
  on_small_disk 4m -- sh -c "$FILL; ibv_devinfo"
  ((status == 125 || status == 255))
  contains "$output" "$NO_SPACE"
}

@test "the disk fills, and then the board is asked for new connections and rules" {
  on_small_disk 4m --fault 'delay-completion by=1us rate=99.99%' --server 'rping -s -C 1' -- sh -c "
    ibv_devinfo >/dev/null; $FILL
    rping -c -C 1 -a {server} && fabric-sim fault remove 30000
    echo \"survived with \$?\""
  contains "$output" 'survived with 125'
  contains "$output" "$NO_SPACE for the run's board"
  lacks "$output" 'Bus error'
}

@test "the disk fills while the run waits for an event, which the trace then cannot take" {
  on_small_disk 4m --until BROKEN --fault hold-completion -- sh -c "
    $FILL; while :; do fabric-sim fault release 1 >/dev/null; done"
  equals "$status" 125
  contains "$output" "events were lost"
  contains "$output" "$NO_SPACE"
}

@test "the disk fills under a capture and a snapshot" {
  on_small_disk 4m --pcap capture --server 'rping -s -C 9 -S 4000 -P' -- sh -c "
    ibv_devinfo >/dev/null; fabric-sim stat counters >/dev/null; echo >>\"\$FABRIC_RUN/stat/questions\"; $FILL
    rping -c -C 9 -S 4000 -a {server}; fabric-sim stat"
  contains "$output" 'the capture is cut short'
  contains "$output" 'does not answer: the disk is full'
}
