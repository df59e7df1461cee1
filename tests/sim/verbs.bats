#!/usr/bin/env bats
# conformance/verbs on sim, and a verbs program under the tools that its author would use.
# shellcheck disable=SC2030,SC2031  # each test is a subshell

load ../lib/fabric

# Timewait and retries would take most of the time.
suite() {
  VERBS_SUITE_MARKS=$PWD/marks run -0 fabric-sim run --profile "$1" --devices 2 --time-scale 10 \
    --out out -- verbs_suite --gtest_brief=1 "$1"
  contains "$output" '[  PASSED  ]'
  lacks "$output" SKIPPED
  equals "$(grep 'LEFT OUT' <<<"$output" | grep -vc ': it is for ')" 0
  causes_are_right "$1"
}

# Each error completion has a cause that is listed for its test. With the hardware profile, each that
# is listed without a question mark is seen too.
causes_are_right() {
  export LC_ALL=C
  awk -f "$BATS_TEST_DIRNAME/../lib/causes.awk" marks out/trace.jsonl | sort -u >seen
  awk '!/^#/ { for (i = 2; i <= NF; ++i) print $1, $i }' "$BATS_TEST_DIRNAME/../../conformance/verbs/causes.txt" >listed
  equals "$(tr -d '?' <listed | sort | comm -13 - seen)" ''
  [[ $1 != hardware ]] || equals "$(grep -v '?$' listed | sort | comm -23 - seen)" ''
}

@test "the suite passes with the hardware profile" { suite hardware; }

@test "the suite passes with the rxe profile" { suite rxe; }

@test "the suite passes with the strict profile" { suite strict; }

@test "the suite passes without the poll hook" { FABRIC_POLL_HOOK=0 suite hardware; }

@test "the device has as many protection domains as it says" {
  run -0 fabric-sim run -- verbs_suite --gtest_also_run_disabled_tests '--gtest_filter=*MaxPd*' hardware
  contains "$output" '[  PASSED  ] 1 test'
}

@test "a process with no descriptor for a new peer is told why" {
  run -0 fabric-sim run -- verbs_suite --gtest_also_run_disabled_tests '--gtest_filter=*OutOfReach' hardware
  contains "$output" '[  PASSED  ] 1 test'
  contains "$output" 'opening a socket to a peer: Too many open files'
  lacks "$output" 'events were lost'
}

@test "the suite can tell the profiles apart" {
  run -1 fabric-sim run --profile rxe -- verbs_suite --gtest_filter=Errors.ShortReceive hardware
  contains "$output" '1 FAILED TEST'
}

@test "a lossy link changes nothing that the random walk can see" {
  fabric-sim run -- verbs_walk 1 1000 >clean
  equals "$(wc -l <clean)" 1000
  fabric-sim run --fault 'duplicate rate=5%' --fault 'drop op=send rate=2%' --fault 'drop op=write rate=2%' \
    --seed 1 --time-scale 1000 -- verbs_walk 1 1000 >lossy
  diff clean lossy
}

@test "a UDP socket that is connected to a peer has the node's own address" {
  # shellcheck disable=SC2016  # perl expands these
  run -0 fabric-sim run --quiet -- perl -MSocket -e '
    socket(S, AF_INET, SOCK_DGRAM, 0) && connect(S, pack_sockaddr_in(9, inet_aton($ARGV[0]))) or die $!;
    ($port, $address) = unpack_sockaddr_in(getsockname(S));
    print $port != 0 && inet_ntoa($address) eq $ENV{FABRIC_ADDR} ? "node" : inet_ntoa($address)' '{server}'
  equals "$output" node
}

# build OUTPUT FLAG...: the small client and server.
build() { cc -g -o "$@" "$BATS_TEST_DIRNAME/../programs/echo.c" -lrdmacm -libverbs; }

# A sanitizer's runtime must be the only one, and must come first, which ours would if we had one.
needs_plain_build() {
  if ldd "$PREFIX/lib/fabric-sim/libfabric-sim-device.so" | grep -q 'lib[at]san'; then
    skip 'this build of the device has a sanitizer of its own'
  fi
}

# echoes COMMAND...: as both server and client.
echoes() {
  run -0 fabric-sim run --server "$*" -- "$@" '{server}'
  contains "$output" '20 rounds'
  lacks "$output" 'the server exited'
}

@test "a program built with AddressSanitizer and UBSan" {
  needs_plain_build
  build asan -fsanitize=address,undefined -fno-sanitize-recover=all
  echoes ./asan
  lacks "$output" Sanitizer
}

@test "AddressSanitizer sees the device read a whole packet beyond a block" {
  needs_plain_build
  local bugs=$BATS_TEST_DIRNAME/../../examples/bugs
  cc -g -fsanitize=address -I"$bugs" -o overrun "$BATS_TEST_DIRNAME/../programs/overrun.c" "$bugs/pair.c" -libverbs
  run -1 fabric-sim run -- ./overrun
  contains "$output" heap-buffer-overflow
}

@test "a program built with ThreadSanitizer" {
  needs_plain_build
  build tsan -fsanitize=thread
  echoes setarch --addr-no-randomize ./tsan
  lacks "$output" Sanitizer
}

@test "a program under valgrind" {
  needs_plain_build
  build plain
  run -0 fabric-sim run --server ./plain -- \
    valgrind --quiet --error-exitcode=9 ./plain '{server}'
  contains "$output" '20 rounds'
}

@test "a program that gdb holds for longer than every timeout" {
  needs_plain_build
  build plain
  run -0 fabric-sim run --time-scale 1000 --server ./plain -- \
    gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'break receive_round if round == 5' -ex run \
    -ex 'shell sleep 0.2' -ex continue --args ./plain '{server}'
  contains "$output" 'Breakpoint 1, receive_round'
  contains "$output" 'exited normally'
}

@test "a plug-in that brings rdma-core with it" {
  build plugin.so -shared -fPIC
  build plain
  cc -o host "$BATS_TEST_DIRNAME/../programs/plugin_host.c"
  run -0 --separate-stderr fabric-sim run --server ./plain -- ./host ./plugin.so '{server}'
  equals "$output" '20 rounds'
}
