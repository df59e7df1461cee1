#!/usr/bin/env bats
# --exact: one seed, one run; virtual time; deadlocks.
# shellcheck disable=SC2016  # scripts for the shell inside a run

load ../lib/fabric

setup() {
  [[ $(uname -m) == x86_64 ]] || skip "--exact needs x86-64"
  fabric_setup
}

digest_of() { grep -oP '^fabric-sim: digest \K\w+' <<<"$1"; }

# repeats ARGUMENTS...: under loss, twice the same with one seed, though only one is traced in detail.
repeats() {
  local first
  run -0 fabric-sim run --exact --seed 1 --fault 'drop rate=2%' "$@"
  lacks "$output" 'may not repeat'
  first=$(digest_of "$output")
  run -0 fabric-sim run --exact --seed 1 --fault 'drop rate=2%' --out recorded "$@"
  equals "$(digest_of "$output")" "$first"
}

@test "rping repeats, and another seed gives another run" {
  rping=(--server 'rping -s -C 20' -- rping -c -C 20 -V -a '{server}')
  repeats "${rping[@]}"
  run -0 fabric-sim run --exact --seed 2 --fault 'drop rate=2%' --out other "${rping[@]}"
  run -1 cmp -s recorded/schedule.txt other/schedule.txt
}

@test "programs that meet over TCP, poll a CQ or spin on memory repeat" {
  repeats --server 'ibv_rc_pingpong -g 1 -e -n 30' -- ibv_rc_pingpong -g 1 -e -n 30 '{server}'
  repeats --server 'ucmatose -C 50' -- ucmatose -C 50 -s '{server}'
  repeats --server 'ib_write_lat -n 50' -- ib_write_lat -n 50 '{server}'
  grep -q ' spin$' recorded/schedule.txt
}

@test "DAT programs repeat" {
  repeats --server "$TRANSFER" -- "$TRANSFER" '{server}'
  transfer_passed "$output"
  needs_dapl
  repeats --server 'dapltest -T S -D fabric' -- dapltest -T T -s '{server}' -D fabric -i 20 client SR 4096 server RR 4096 server SR 256
  dapltest_passed "$output"
}

@test "output to a pseudo-terminal repeats" {
  for _ in 1 2 3; do
    run -0 fabric-sim run --exact --seed 1 -- script -qc 'for i in $(seq 200); do printf "a\nb\n"; sleep 0.001; done' /dev/null </dev/null
    digests+=("$(digest_of "$output")")
  done
  equals "${digests[*]}" "${digests[0]} ${digests[0]} ${digests[0]}"
}

@test "an MPI job repeats, once its process IDs do" {
  apart=(unshare --map-current-user --pid --fork --mount-proc)
  "${apart[@]}" true || skip 'this machine lets no user make a PID namespace'
  mpicc.openmpi -o allreduce "$BATS_TEST_DIRNAME/../../examples/mpi/allreduce.c"
  repeats --nodes 3 -- "${apart[@]}" mpirun.openmpi --allow-run-as-root -n 3 ./allreduce 1
}

@test "the date, chance and addresses repeat too" {
  script='date -u +%F; od -An -N8 -x /dev/urandom; shuf -i 1-999999 -n 1; grep -m1 libc /proc/self/maps | cut -d- -f1
    cat /proc/sys/kernel/random/boot_id; echo ${#FABRIC_ADDR}'
  run -0 fabric-sim run --exact --quiet --seed 1 -- sh -c "$script"
  equals "${lines[0]}" 2030-01-01
  equals "${lines[5]}" 13
  earlier=("${lines[@]}")
  run -0 fabric-sim run --exact --quiet --seed 1 -- sh -c "$script"
  equals "${lines[*]}" "${earlier[*]}"
  run -0 fabric-sim run --exact --quiet --seed 2 -- sh -c "$script"
  [[ ${lines[1]} != "${earlier[1]}" && ${lines[2]} != "${earlier[2]}" ]]
}

@test "an hour passes in every way of waiting" {
  for way in sleep signal poll select epoll condition timerfd itimer posix-timer socket reuse jump compute \
    semaphore futex pipe transfer writer terminal eventfd spin spin-on-child; do
    run -0 fabric-sim run --exact --quiet --seed 1 -- waiter $way
    equals "$way $output" "$way 3600 3600"
  done
}

@test "a signal reaches a thread on its way into a wait" {
  for seed in 1 2 3; do
    run -0 fabric-sim run --exact --quiet --seed $seed -- waiter cancel
    [[ $output == 3[56]??\ 3[56]?? ]]
  done
}

@test "long transfers are whole, and repeat" {
  script='dd if=/dev/zero bs=32M count=1 status=none | wc -c'
  run -0 fabric-sim run --exact --seed 1 -- sh -c "$script"
  equals "${lines[0]}" $((32 << 20))
  first=$(digest_of "$output")
  run -0 fabric-sim run --exact --seed 1 -- sh -c "$script"
  equals "$(digest_of "$output")" "$first"
}

@test "a named pipe, a file's lock and a stopped child are waited for" {
  run -0 fabric-sim run --exact --seed 1 -- sh -c '
    mkfifo pipe; (sleep 100; echo through >pipe) & cat pipe
    flock lock sleep 100 & sleep 1; flock lock date -u +%M:%S
    sleep 10 & kill -STOP $!; sleep 100; kill -CONT $!; wait; date -u +%M'
  equals "${lines[*]:0:3}" 'through 03:20 05'
  lacks "$output" 'may not repeat'
}

@test "the fabric's timers and the rules' times are virtual, and in proportion" {
  run -0 fabric-sim run --exact --seed 1 --fault 'drop-cm message=req' --until UNREACHABLE --out lost \
    --server 'rping -s' -- rping -c -a '{server}'
  (($(jq .elapsed_ns lost/run.json) / 1000000000 > 60))

  run -137 fabric-sim run --exact --preempt none --fault 'kill node=1 at=10m' --out killed -- sleep 3600
  equals "$(jq '.elapsed_ns / 1e6 | floor' killed/run.json)" 600000
}

@test "a paused process's adapter goes on, and a killed role comes back at its time" {
  run -0 fabric-sim run --exact --preempt none --fault 'pause node=2 after=20 for=1m' \
    --server "$TRANSFER" -- "$TRANSFER" '{server}'
  contains "$output" '100 of 100 messages were acknowledged'
  lacks "$output" 'messages arrived'

  run -0 fabric-sim run --exact --preempt none --quiet --fault 'kill node=2 at=1m' \
    --role 'clock ready=none restart=2m -- date -u +%M; sleep 3600' -- sleep 200
  equals "${lines[*]}" 'clock | 00 clock | 03'
}

@test "a deadlock ends the run at once, with its stacks" {
  run -124 fabric-sim run --exact --seed 1 --server 'rping -s' -- waiter spin-for-ever
  contains "$output" 'deadlock: no thread can run and no timer is set'
  contains "$output" 'waits in rdma_get_cm_event'
  contains "$output" 'main at waiter.cc:'
}

@test "a thread that polls is no deadlock, and meets --timeout" {
  run -124 fabric-sim run --exact --timeout 10s -- waiter poll-for-ever
  contains "$output" 'timed out after 10.0 s'
  run -124 fabric-sim run --exact --timeout 200ms -- sh -c 'yes >/dev/null'
}

@test "a run says when it may not repeat" {
  run -0 fabric-sim run --exact --preempt none -- waiter count
  contains "$output" 'waiter on node 1 computed for 2 s without a call'

  # The answer comes only once the run has gone on without its reader.
  mkfifo input
  (exec >input && eventually test -e asked && echo answer) 3>&- &
  run -0 fabric-sim run --exact -- sh -c '(sleep 0.1; touch asked) & read -r line; echo "$line"' <input
  equals "${lines[0]}" answer
  contains "$output" 'sh on node 1 waited for something outside the run'
}

@test "a crash is reported as ever, and nothing is left behind" {
  run -139 fabric-sim run --exact -- sh -c 'sleep 3600 & echo $! >pid; kill -SEGV $$'
  [[ ! -e /proc/$(<pid) ]]
}

@test "what cannot be exact is refused" {
  run -125 fabric-sim run --exact --backend vm -- true
  contains "$output" '--exact needs the sim back end'
  run -125 fabric-sim run --preempt none -- true
  contains "$output" '--preempt needs --exact'
  run -125 fabric-sim run --exact --preempt 1@2 -- true
  contains "$output" 'is not THREAD@HAND-OVER:TIME'
  run -125 fabric-sim run --exact -- fabric-sim run --exact -- true
  contains "$output" 'within another exact run'
}
