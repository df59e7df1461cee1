#!/usr/bin/env bats
# The OFA project's DAT test programs, on our provider and between it and theirs. A run gives
# them our registry; one test gives them OFA's.
# They exit with 0 after most failures, so each is judged by what it prints.
# shellcheck disable=SC2030,SC2031  # each test is a subshell

load ../lib/fabric

PAIRS=('fabric fabric' 'fabric ofa' 'ofa fabric')

setup() { needs_dapl && fabric_setup; }

no_complaint() {
  if grep -iE 'error|fail|mismatch' <<<"$1"; then fail "the program complained"; fi
}

# dapltest_against SERVER_IA CLIENT_IA MODE ARGUMENT...
dapltest_against() {
  run -0 fabric-sim run --server "dapltest -T S -D $1" -- \
    dapltest -T "$3" -s '{server}' -D "$2" "${@:4}"
  no_complaint "$output"
}

# on_every_pair SUCCESS PROGRAM ARGUMENT...
# The programs sleep for seconds, so the runs go side by side. A client opens the IA that its server
# names; when the two providers meet, each node gives that name to its own choice.
on_every_pair() {
  local pair server client jobs=()
  cat >as-ia <<'EOF'
grep "^$1 " "$DAT_OVERRIDE" | sed "s/^$1 /ia /" >"$$.conf"
shift
DAT_OVERRIDE=$PWD/$$.conf exec "$@" -P ia
EOF
  for pair in "${PAIRS[@]}"; do
    read -r server client <<<"$pair"
    fabric-sim run --server "sh as-ia $server ${*:2}" -- \
      sh as-ia "$client" "${@:2}" -h '{server}' >"$pair.log" 2>&1 &
    jobs+=($!)
  done
  for pair in "${PAIRS[@]}"; do
    wait "${jobs[0]}" || fail "$pair:" "$(<"$pair.log")"
    jobs=("${jobs[@]:1}")
    contains "$(<"$pair.log")" "$1"
    no_complaint "$(<"$pair.log")"
  done
}

@test "dapltest T: every kind of transfer, in several segments, on public and reserved points" {
  for pair in "${PAIRS[@]}"; do
    # shellcheck disable=SC2086  # two words
    dapltest_against $pair T -i 20 -w 2 -V client SR 1024 3 client RW 8192 2 server RR 8192 2 \
      server SR 64 client SR 64
    contains "$output" 'Total WQE'
  done
  dapltest_against fabric fabric T -i 20 -r -V client SR 256 server SR 256
  contains "$output" 'Total WQE'
}

@test "dapltest P: writes and reads, blocking and polling" {
  for pair in "${PAIRS[@]}"; do
    # shellcheck disable=SC2086  # two words
    dapltest_against $pair P -i 100 -p 8 RW 65536 2
    contains "$output" 'raw: RW, 100, 65536'
  done
  dapltest_against fabric fabric P -i 100 -p 8 -m p RR 4096 1
  contains "$output" 'raw: RR, 100, 4096'
}

@test "dapltest F: each functional test" {
  for subject in hwconn endpoint pz mem connmgt; do
    run -0 fabric-sim run --server 'dapltest -T S -D fabric' -- \
      dapltest -T F -s '{server}' -D fabric -f "$subject"
    contains "$output" 'Result: PASS'
    no_complaint "$output"
  done
}

@test "dapltest L: each limit" {
  for object in ia pz evd rsp psp ep lmr; do
    run -0 fabric-sim run -- dapltest -T L -D fabric -m 40 "limit_$object"
    no_complaint "$output"
    grep -E '(created|opened): 40$' <<<"$output"
  done
  run -0 fabric-sim run -- dapltest -T L -D fabric -m 40 limit_rpost
  contains "$output" 'recv buffers posted per EP: 16'
}

@test "dapltest Q: the server quits when it is asked to" {
  # shellcheck disable=SC2016  # for the inner shell
  run -0 fabric-sim run --server 'dapltest -T S -D fabric; touch quit' -- sh -c '
    dapltest -T Q -s {server} -D fabric && until test -e quit; do sleep 0.02; done'
  no_complaint "$output"
}

@test "dtest" { on_every_pair PASSED dtest -b 4096; }

@test "dtest waits on a CNO" { PAIRS=('fabric fabric') && on_every_pair PASSED dtest -b 4096 -c; }

@test "dtestcm" { on_every_pair 'Connection Test Complete' dtestcm -c 50; }

@test "dtestsrq" { on_every_pair 'SRQ Test Complete' dtestsrq -c 4 -B 4; }

@test "dtestx: atomics and immediate data" { on_every_pair PASSED dtestx; }

@test "dtestx opens an IA only to query it" {
  for ia in fabric ofa; do
    run -0 fabric-sim run -- dtestx -q -P $ia
    contains "$output" DAT_IB_FETCH_AND_ADD=TRUE
  done
}

# on_registry FILE: both ends are seen to start it, and no other, with each provider.
on_registry() {
  local ia trace
  for ia in fabric ofa; do
    rm -f loader.*
    trace="env LD_DEBUG=files LD_DEBUG_OUTPUT=loader"
    run -0 fabric-sim run --server "$trace dapltest -T S -D $ia" -- sh -c "
      $trace dapltest -T T -s {server} -D $ia -i 20 -V client SR 4096 server RR 4096 server SR 256 &&
      sed -n 's/.*calling init: \(.*libdat2.*\)/\1/p' loader.* | xargs realpath >registries"
    dapltest_passed "$output"
    equals "$(xargs <registries)" "$(realpath "$1" "$1" | xargs)"
  done
}

@test "dapltest runs on our registry, with either provider" { on_registry "$PREFIX/lib/libdat2.so.2"; }

@test "dapltest runs on OFA's registry, with either provider, if LD_LIBRARY_PATH names it" {
  theirs=$(dpkg-query --listfiles libdapl2 | grep '/libdat2\.so\.2$')
  mkdir theirs
  ln -s "$theirs" theirs
  LD_LIBRARY_PATH=$PWD/theirs on_registry "$theirs"
}

@test "a partition breaks dapltest's connection, once" {
  run -0 fabric-sim run --fault 'partition after=100' --time-scale 100 --out out \
    --server 'dapltest -T S -D fabric' -- dapltest -T P -s '{server}' -D fabric -i 1000 -p 8 RW 4096 1
  equals "$(count_records out '"node":1,' DAT_DTO_ERR_TRANSPORT)" 1
  equals "$(count_records out '"node":1,' DAT_CONNECTION_EVENT_BROKEN)" 1
}
