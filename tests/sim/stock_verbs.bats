#!/usr/bin/env bats
# Stock verbs programs, as Debian ships them. Most exit with 0 too readily, so their output counts.
# shellcheck disable=SC2016,SC2030,SC2031  # the run's shells expand these; each test is a subshell
# shellcheck disable=SC2154  # bats sets stderr

load ../lib/fabric

# against SERVER CLIENT: shell commands. The server's output is in $stderr.
against() { run -0 --separate-stderr fabric-sim run --server "$1" -- sh -c "$2"; }

# symmetric COMMAND [FLAG]: the client is the same command, with the flag and the server's address.
symmetric() { against "$1" "$1 ${2-} {server}"; }

@test "the pingpongs check their data, polling and sleeping" {
  for program in ibv_{rc,uc,ud,srq}_pingpong; do
    for waiting in '' -e; do
      symmetric "$program -g 1 -c -n 50 $waiting"
      contains "$output" '50 iters in'
      lacks "$stderr" 'invalid data'
    done
  done
}

@test "ibv_rc_pingpong on an extended QP, and over the two IPv6 GIDs" {
  for options in '-g 1 -N' '-g 0' '-g 2'; do
    symmetric "ibv_rc_pingpong -c -n 50 $options"
    contains "$output" '50 iters in'
  done
}

@test "without a GID, the summary says what is missing" {
  run -1 fabric-sim run --server ibv_rc_pingpong -- ibv_rc_pingpong '{server}'
  contains "$output" 'most programs take -g 1 or -x 1'
}

@test "ibv_asyncwatch shows a port that goes down and comes back" {
  run -0 fabric-sim run -- bash -c '
    exec < <(ibv_asyncwatch)
    read -r opened
    fabric-sim fault add "port-down node=1 for=10ms" >&2
    head -n 2'
  contains "$output" 'IBV_EVENT_PORT_ERR'
  contains "$output" 'IBV_EVENT_PORT_ACTIVE'
}

@test "ucmatose, also with migration, and udaddy" {
  for program in 'ucmatose -c 4' 'ucmatose -m' 'udaddy -c 2'; do
    symmetric "$program" -s
    contains "$output" $'data transfers complete'
    contains "$output" $'test complete\nreturn status 0'
  done
}

# The receiver says nothing of what it got, and is ready once it has joined.
@test "mckey reaches two receivers" {
  run -0 fabric-sim run --nodes 3 --out out -- bash -ec '
    for node in 2 3; do
      address=FABRIC_ADDR_$node
      fabric-sim on $node -- stdbuf -oL mckey -m 239.1.2.3 -b ${!address} >receiver$node &
      until grep -qs joined receiver$node; do sleep 0.05; done
    done
    mckey -s -m 239.1.2.3 -b $FABRIC_ADDR
    wait'
  for node in 2 3; do
    contains "$(<receiver$node)" $'data transfers complete\ntest complete\nreturn status 0'
  done
}

@test "rdma_server and rdma_client" {
  against rdma_server 'rdma_client -s {server}'
  contains "$output" 'rdma_client: end 0'
}

@test "rstream verifies its data, blocking and not" {
  for mode in b n; do
    symmetric "rstream -C 10 -I 2 -S 65536 -T v -T $mode" -s
    grep -E '^custom +64k +10 +2 ' <<<"$output"
    lacks "$output$stderr" 'verification failed'
  done
}

# librdmacm's datagram rsockets make an address handle from a LID, which Linux refuses on RoCE.
@test "udpong gets as far as on any RoCE device, and the summary says what stops it" {
  run ! fabric-sim run -- udpong -s '{server}' -C 1 -S 64
  contains "$output" 'rconnect: '
  lacks "$output" SIGSEGV
  contains "$output" 'RoCE has no LIDs'
}

@test "cmtime" {
  symmetric 'cmtime -c 50' -s
  grep -E '^disconnect +(: | [0-9])' <<<"$output"
  lacks "$output" 'error'
}

perftest() {
  for program in ib_{send,write,read,atomic}_{lat,bw}; do
    symmetric "$program -F -n 50 $*"
    grep -E '^ *[0-9]+ +50 ' <<<"$output"
  done
}

@test "perftest over its own TCP exchange" { perftest -x 1; }

# The client makes its second connection without waiting for the server to listen again.
@test "perftest over rdma_cm" { perftest -R; }

# After its results, qperf 0.4.11's server destroys the QP of its listener, which has none.
qperf_over_cm() {
  fabric-sim run --server qperf -- qperf '{server}' -cm1 -t 1 "$1" >"$1.out" 2>&1 || {
    grep -q 'a child of qperf on node 2 died of SIGSEGV' "$1.out" &&
      grep -q 'the command exited with status 0 ' "$1.out"
  }
}

# Each runs for a second, so they run side by side. The server names its port before it listens.
@test "qperf's RC tests" {
  tests=(rc_{lat,bw,bi_bw} rc_rdma_{read,write}_{lat,bw} rc_rdma_write_poll_lat
    rc_{compare_swap,fetch_add}_mr ver_rc_{compare_swap,fetch_add})
  for name in "${tests[@]}"; do
    qperf_over_cm "$name" &
    (($(jobs -r | wc -l) < 3)) || wait -n || fail "$(cat ./*.out)"
  done
  wait
  for name in "${tests[@]}"; do grep -E '^ +(latency|bw|msg_rate) += +[0-9.]*[1-9]' "$name.out"; done
}

@test "fi_pingpong checks its data on libfabric's verbs provider" {
  symmetric 'fi_pingpong -p verbs -e msg -I 20 -S 65536 -c'
  grep -E '^64k +20 +=20 ' <<<"$output"
}

@test "ucx_perftest over rc_verbs" {
  export UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=rxe0:1
  # Where it is built with MPI, it takes itself for one rank of a job unless told otherwise.
  program=ucx_perftest
  [[ $(ucx_perftest -h 2>&1) != *'MPI mode'* ]] || program+=' -P 0'
  for options in '-t am_lat -x rc_verbs -d rxe0:1' '-t tag_bw -s 65536' '-t ucp_get -s 4096'; do
    symmetric "$program $options -n 100 -w 10 -f"
    grep -E '^(Final:)? +100 ' <<<"$output"
    lacks "$output" ERROR
  done
}
