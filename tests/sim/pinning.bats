#!/usr/bin/env bats
# Registered memory stays pinned beside others who hook the same calls, or replace malloc.
# verbs.bats runs the same tests of conformance/verbs/pinning_test.cc with nobody else about.

load ../lib/fabric

# pinned FILTER PRELOADS [WRAPPER...]: PRELOADS has @ for fabric-sim's own.
pinned() {
  # shellcheck disable=SC2016 # for the node's shell
  run -0 fabric-sim run -- setarch --addr-no-randomize \
    bash -c 'LD_PRELOAD=${0/@/$LD_PRELOAD} exec "$@"' "$2" "${@:3}" \
    verbs_suite --gtest_brief=1 --gtest_also_run_disabled_tests "--gtest_filter=$1" hardware
  [[ $output =~ PASSED\ +\]\ [1-9] ]]
}

PORTABLE='Pinned.*-*Ucx*'

@test "UCX is loaded after the device" { pinned '*Ucx*' @; }

# Left out: the tests that use MREMAP_FIXED, whose address UCX's hook does not pass on.
@test "UCX has hooked libc before the device could" {
  pinned 'Pinned*-*OnTop:*PagesThatMove*' '@ libucs.so.0'
}

@test "under AddressSanitizer" {
  ASAN_OPTIONS=detect_leaks=0:quarantine_size_mb=1 pinned "$PORTABLE" "@ $(cc -print-file-name=libasan.so)"
}

@test "under ThreadSanitizer" { pinned "$PORTABLE" "@ $(cc -print-file-name=libtsan.so)"; }

# Not memcheck, which rightly objects when the device uses a freed block.
@test "under valgrind" { pinned "$PORTABLE" @ valgrind --quiet --tool=none; }

@test "libfabric's registration cache works with either of its monitors" {
  local pingpong=(fi_pingpong -p verbs -e rdm -I 5 -S 1048576 -c)
  for monitor in memhooks userfaultfd; do
    FI_MR_CACHE_MONITOR=$monitor run -0 fabric-sim run --server "${pingpong[*]}" -- "${pingpong[@]}" '{server}'
    grep -E '^1m +5 +=5 ' <<<"$output"
  done
}
