#!/usr/bin/env bats
# The adapter outlives a stopped process, also beside debuggers and sanitizers.
# verbs.bats runs the same tests of conformance/verbs/stopped_test.cc with nobody else about.
# shellcheck disable=SC2030,SC2031  # each test is a subshell

load ../lib/fabric

# The client writes and reads while gdb holds the server. Only then does gdb go on.
@test "a process that gdb holds goes on answering" {
  cc -g -o target "$BATS_TEST_DIRNAME/../programs/one_sided.c" -lrdmacm -libverbs
  cat >commands <<'END'
set debuginfod enabled off
break one_sided.c:idle
run
shell touch held; until test -e answered; do sleep 0.01; done
continue
END
  run -0 fabric-sim run --server 'gdb -nx -batch -x commands ./target' -- ./target '{server}'
  contains "$output" 'Breakpoint 1, idle'
  contains "$output" 'read back what was written'
}

# stopped_under SANITIZER
stopped_under() {
  # shellcheck disable=SC2016 # for the node's shell
  run -0 fabric-sim run -- setarch --addr-no-randomize \
    sh -c 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"' "$(cc -print-file-name="lib$1.so")" \
    verbs_suite --gtest_brief=1 '--gtest_filter=Stopped.*' hardware
  [[ $output =~ PASSED\ +\]\ [1-9] ]]
}

@test "under AddressSanitizer" { stopped_under asan; }

@test "under ThreadSanitizer" { TSAN_OPTIONS=die_after_fork=0 stopped_under tsan; }

@test "what a program had open is closed by the time that it has exec'd" {
  cc -o target "$BATS_TEST_DIRNAME/../programs/one_sided.c" -lrdmacm -libverbs
  run -0 fabric-sim run -- ./target --listen-and-exec 30
}

@test "a process that gave up root is as dead as any" {
  ((EUID == 0)) || skip 'only root can change its user'
  cc -o target "$BATS_TEST_DIRNAME/../programs/one_sided.c" -lrdmacm -libverbs
  run -0 timeout "$FABRIC_TEST_LIMIT" "$PREFIX/bin/fabric-sim" run -- \
    sh -c './target --die-as 65534 -; ./target --listen-and-exec 1'
}
