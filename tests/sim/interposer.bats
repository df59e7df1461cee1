#!/usr/bin/env bats
# The interposer under other people's programs. Each action's own test is in conformance/scenarios.

load ../lib/fabric

# transact IA OPTIONS...: stock dapltest, which drains its EVDs promptly and never reads the async one.
transact() {
  fabric-sim run "${@:2}" --out out --server "dapltest -T S -D $1" -- \
    dapltest -T T -s '{server}' -D "$1" -i 50 client SR 256 server SR 256
}

# bound_to_itself LIBRARY...: copies into ./own that call their own functions directly, as Ubuntu's
# do. The dynamic tag DT_RELACOUNT, which only saves time, becomes DT_SYMBOLIC.
bound_to_itself() {
  local library
  mkdir own
  for library; do
    perl -0777 -pe 's/\xf9\xff\xff\x6f\0{4}/\x10\0\0\0\0\0\0\0/ or die' \
      "$(library_path "$library")" >"own/$library"
  done
}

library_path() { ldd "$(command -v rping)" | awk -v name="$1" '$1 == name { print $3 }'; }

# stream OPTION...: rstream, for which rsockets makes all the rdma_cm calls.
stream() {
  local program=(rstream -C 2 -I 1 -S 64)
  fabric-sim run "$@" --server "${program[*]}" -- "${program[@]}" -s '{server}'
}

rules_meet_rsockets() {
  local call
  run -0 stream --expect ESTABLISHED --out out
  equals "$(count_records out '"listen"' rdma_cm '"value":7471')" 1
  equals "$(count_records out ESTABLISHED '"conn":1')" 2
  equals "$(records out '"call"')$(records out '"leak"' ibv_)" ''
  rm -r out
  for call in create_id resolve_addr resolve_route connect; do
    run -255 stream --fault "fail call=rdma_$call errno=EPERM node=1"
    contains "$output" 'Operation not permitted'
    contains "$output" 'fired once'
  done
  run -0 stream --fault 'stall call=rdma_listen by=1ms' --fault 'stall call=rdma_accept by=1ms'
  equals "$(grep -c 'fired once' <<<"$output")" 2
  run -255 stream --fault reject --expect REJECTED
  contains "$output" 'rconnect: Connection refused'
  run -255 fabric-sim run --fault 'cm-event type=ROUTE_ERROR' --server rdma_server -- \
    rdma_client -s '{server}'
  contains "$output" 'rdma_create_ep: Connection timed out'
}

@test "rules reach a program that loads libibverbs privately" {
  run -0 fabric-sim run --quiet -- late_loader verbs
  equals "$output" $'dlvsym: a PD\ndlsym: a PD'
  run -0 fabric-sim run --quiet --fault 'fail call=ibv_alloc_pd errno=EPERM' -- late_loader verbs
  equals "$output" $'Operation not permitted\nOperation not permitted'
}

@test "rules reach its connections, completions and events when it loads librdmacm privately" {
  run -0 fabric-sim run --quiet --fault 'cm-event type=ADDR_ERROR nth=1' \
    --fault 'event type=LID_CHANGE nth=1' -- late_loader cm
  equals "$output" $'RDMA_CM_EVENT_ADDR_ERROR\nRDMA_CM_EVENT_ADDR_RESOLVED\nLID change'
}

@test "rules reach a DAT 1.2 program that loads libdat privately" {
  run -0 fabric-sim run --quiet --fault 'overflow-evd stream=software nth=2' -- \
    late_loader dat "$PREFIX/lib/libdat.so.1"
  equals "$output" $'posted\nfull\nintact'
}

@test "rules meet the steps that librdmacm takes for itself" { rules_meet_rsockets; }

@test "they do so too where its calls to itself pass no hook" {
  bound_to_itself librdmacm.so.1 libibverbs.so.1
  LD_LIBRARY_PATH=$PWD/own rules_meet_rsockets
}

@test "the run says so when libibverbs has no rxe driver" {
  mkdir own
  perl -0777 -pe 's/-rdmav/-nodrv/g or die' "$(library_path libibverbs.so.1)" >own/libibverbs.so.1
  LD_LIBRARY_PATH=$PWD/own run fabric-sim run -- ibv_devinfo
  contains "$output" "$PWD/own/libibverbs.so.1 has no rxe driver"
}

@test "every way of resolving a path reaches the node's sysfs" {
  run -0 fabric-sim run --quiet -- path_forms
  run -0 fabric-sim run --quiet -- sh -c 'ls -l /sys/class/infiniband/rxe0/ 2>&1 >/dev/null &&
    cd /sys/class/infiniband && cat rxe0/node_type'
  equals "$output" '1: CA'
}

@test "RTLD_NEXT still counts from the caller" {
  run -0 fabric-sim run --quiet -- late_loader next
  # A sanitizer's runtime comes before the interposer, and may define the function too.
  [[ $output == *libfabric-sim-inject.so || $output == *san.so* ]]
}

@test "the trace marks a forged failure, and lists what was never freed" {
  run -0 fabric-sim run --fault 'fail call=ibv_alloc_pd nth=2' --out out -- late_loader verbs
  equals "$(count_records out '"call"' ibv_alloc_pd ENOMEM '"forged":true')" 1
  equals "$(count_records out '"leak"' '"ibv_pd"' '"value":1')" 1
  equals "$(count_records out '"leak"')" 2
}

@test "a program that frees everything has no leaks" {
  run -0 fabric-sim run --out out -- late_loader dat "$PREFIX/lib/libdat.so.1"
  equals "$(records out '"leak"')" ''
}

@test "a process that opens no device gets no thread and no descriptor" {
  # shellcheck disable=SC2016
  local list='ls /proc/$$/task | wc -l; ls /proc/$$/fd' bare
  bare=$(fabric-sim run --quiet -- env -u LD_PRELOAD sh -c "$list")
  run -123 --separate-stderr fabric-sim run --fault 'event type=DEVICE_FATAL' -- sh -c "$list"
  equals "$output" "$bare"
}

@test "overflow-evd overflows each of the provider's streams under dapltest" {
  needs_dapl
  local stream
  for stream in cr connection; do
    rm -rf out
    run -0 transact fabric --fault "overflow-evd stream=$stream node=2" --until EVD_OVERFLOW
    lacks "$(records out EVD_OVERFLOW '"event"')" forged
  done
  rm -rf out
  run -0 transact fabric --fault 'overflow-evd stream=async after=10' --until DAT_INVALID_STATE
  contains "$(records out DAT_INVALID_STATE '"call"')" DAT_INVALID_STATE_EVD_ASYNC
}

@test "overflow-evd overflows OFA's provider too" {
  needs_dapl
  run -0 transact ofa --fault 'overflow-evd stream=dto after=10' --until EVD_OVERFLOW
  lacks "$(records out EVD_OVERFLOW '"event"')" forged
  rm -rf out
  run -0 transact ofa --fault 'overflow-evd stream=dto after=10 catastrophic=true' \
    --until DAT_INVALID_STATE
  contains "$(records out DAT_INVALID_STATE '"call"')" 'the async EVD'
}

@test "programs that sleep on their CQs survive late completions" {
  run -0 fabric-sim run --fault 'delay-completion by=2ms rate=30%' --server 'rping -s -V -C 20' -- \
    rping -c -a '{server}' -V -C 20
  run -0 fabric-sim run --fault 'delay-completion by=2ms rate=30%' --server "$TRANSFER" -- \
    "$TRANSFER" '{server}'
  transfer_passed "$output"
}

@test "a library that is loaded with RTLD_DEEPBIND gets the device, and meets the rules" {
  if ldd "$PREFIX/bin/fabric-sim" | grep -q 'san\.so'; then skip 'the sanitizers refuse that flag'; fi
  run -0 fabric-sim run --quiet --fault 'fail call=ibv_alloc_pd errno=EPERM nth=2' -- late_loader deep
  equals "$output" $'dlvsym: a PD\nOperation not permitted'
  run -0 fabric-sim run --quiet -- late_loader deep "$PREFIX/tests/bin/deep_plugin.so"
  equals "$output" 'a PD'
  run -0 fabric-sim run --quiet --fault 'fail call=ibv_alloc_pd errno=EPERM' -- \
    late_loader deep "$PREFIX/tests/bin/deep_plugin.so"
  equals "$output" 'Operation not permitted'
}

@test "a program that is started with a fresh environment stays on its node" {
  run -0 fabric-sim run --quiet -- fabric-sim on 2 -- env -i "$(command -v ibv_devices)"
  contains "$output" 020000fffe000002
  run -0 fabric-sim run --server 'env -i rdma_server' -- env -i rdma_client -s '{server}'
  run -0 fabric-sim run --quiet -- fresh_environment
  equals "$(sort -u <<<"$output")" '1 one two'
  equals "${#lines[@]}" 11
}

@test "a fresh environment keeps what it was given, and gains nothing but the run's variables" {
  SECRET=1 run -0 fabric-sim run --quiet -- env -i LD_LIBRARY_PATH=/mine LD_PRELOAD= DAT_OVERRIDE=own env
  contains "$output" LD_LIBRARY_PATH=/mine:/
  contains "$output" LD_PRELOAD=/
  equals "$(grep DAT_OVERRIDE <<<"$output")" DAT_OVERRIDE=own
  lacks "$output" SECRET
}

@test "a program can still leave the run, or start one of its own" {
  run -0 fabric-sim run --quiet -- env -u LD_PRELOAD env -i env
  equals "$output" ''
  run -0 fabric-sim run --quiet --nodes 3 -- env -i "$PREFIX/bin/fabric-sim" run --quiet --nodes 1 -- \
    env -i printenv FABRIC_NODES
  equals "$output" 1
}

@test "the limit on locked memory is the node's, whatever the host's is" {
  local show='ulimit -Sl; ulimit -Hl'
  ulimit -l 32
  run -0 fabric-sim run --quiet -- bash -ec "$show; ulimit -l unlimited; prlimit --memlock --raw -o HARD"
  equals "${lines[*]}" 'unlimited unlimited HARD unlimited'
  run -0 fabric-sim run --quiet --fault 'limit memlock=1M node=2' -- \
    bash -ec "$show; fabric-sim on 2 -- bash -c '$show; ! ulimit -l 2048 2>/dev/null'"
  equals "${lines[*]}" 'unlimited unlimited 1024 1024'
}

@test "a process may lower that limit for its children, and the device heeds it" {
  run -0 fabric-sim run --quiet -- bash -ec 'ulimit -Sl 4; sh -c "ulimit -Sl; ulimit -Hl"
    ulimit -Sl unlimited; ulimit -Sl'
  equals "${lines[*]}" '4 unlimited unlimited'
  run -1 fabric-sim run --quiet -- sh -c 'ulimit -l 4; ibv_rc_pingpong -g 1'
  [[ $output == *"Couldn't create CQ"* || $output == *"Couldn't register MR"* ]]
}

@test "a process may ask for the very limit that the host has" {
  ulimit -l 64
  run -0 fabric-sim run --quiet -- bash -ec 'ulimit -l 64; sh -c "ulimit -Sl; ulimit -Hl"'
  equals "${lines[*]}" '64 64'
}

@test "a program sees no handler of ours, and a write from a bad address only fails" {
  cc -x c -o probe - -lrdmacm <<'END'
#include <errno.h>
#include <rdma/rdma_cma.h>
#include <signal.h>
#include <unistd.h>
int main(int argc, char** argv) {
  if (argc == 1) return signal(SIGCHLD, SIG_IGN), execl(argv[0], argv[0], "again", NULL);
  struct sigaction old;
  int ends[2];
  if (sigaction(SIGBUS, NULL, &old) != 0 || old.sa_handler != SIG_DFL) return 1;
  if (signal(SIGABRT, SIG_IGN) != SIG_DFL) return 2;
  if (rdma_create_event_channel() == NULL || pipe(ends) != 0) return 3;
  return write(ends[1], (void*)(long)(4096 * argc), 64) == -1 && errno == EFAULT ? 0 : 4;
}
END
  run -0 fabric-sim run -- ./probe
}

@test "a server with a fresh environment still dies of what AddressSanitizer finds" {
  # shellcheck disable=SC2016 # for the server's shell
  run -0 fabric-sim run --server 'env -i sh -c "echo \$ASAN_OPTIONS >options"; exec rping -s' -- true
  contains "$(<options)" abort_on_error=1
}
