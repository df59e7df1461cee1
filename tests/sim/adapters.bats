#!/usr/bin/env bats
# --adapter: stock programs on each kind, saved ibv_devinfo output, and the recipes that use it.
# shellcheck disable=SC2016,SC2030,SC2031  # the run's shells expand these; each test is a subshell

load ../lib/fabric

SAMPLES=$BATS_TEST_DIRNAME/../../fabric-sim/command/launch/samples

# both STATUS COMMAND OPTION...: the client is the same command, with the server's address.
both() { run "$1" fabric-sim run --time-scale 1000 "${@:3}" --server "$2" -- sh -c "$2 {server}"; }

@test "on InfiniBand, the pingpongs, perftest and qperf need no GID" {
  for program in ibv_{rc,uc,ud,srq}_pingpong; do
    both -0 "$program -c -n 50" --adapter infiniband
    contains "$output" 'remote address: LID 0x0002'
    contains "$output" '50 iters in'
    lacks "$output" 'invalid data'
  done
  both -0 'ib_send_lat -F -n 50' --adapter infiniband
  grep -E '^ *2 +50 ' <<<"$output"
  run -0 fabric-sim run --adapter infiniband --server qperf -- qperf '{server}' -t 1 rc_lat
  grep -E '^ +latency += +[0-9.]*[1-9]' <<<"$output"
}

@test "on InfiniBand, udpong runs" {
  run -0 fabric-sim run --adapter infiniband -- sh -c '
    fabric-sim on 2 -- udpong -b $FABRIC_ADDR_2 &
    until sleep 0.1 && timeout 2 udpong -s $FABRIC_ADDR_2 -C 10 -S 64 -T e; do :; done
    kill $!'
  grep -E '^custom +64 +20 ' <<<"$output"
}

@test "programs that use rdma_cm run on each kind" {
  for kind in infiniband iwarp; do
    run -0 fabric-sim run --adapter "$kind" --server 'rping -s -C 3 -V' -- rping -c -a '{server}' -C 3 -Vv
    contains "$output" 'ping data: rdma-ping-2'
    run -0 fabric-sim run --adapter "$kind" --server 'rstream -C 10 -I 2 -S 65536 -T v' -- \
      rstream -C 10 -I 2 -S 65536 -T v -s '{server}'
    grep -E '^custom +64k +10 +2 ' <<<"$output"
    lacks "$output" 'verification failed'
  done
}

@test "on iWARP, the summary says what stops a program that was written for InfiniBand" {
  both -1 'ibv_rc_pingpong -g 0' --adapter iwarp
  contains "$output" 'on iWARP, only rdma_cm can connect a QP'
  run ! fabric-sim run --adapter iwarp --server udaddy -- udaddy -s '{server}'
  contains "$output" 'iWARP has only RC'
  run -0 fabric-sim run --adapter iwarp --server ucmatose -- sh -c '
    ucmatose -s {server} &
    until grep -q "held[ ]back" $FABRIC_RUN/trace.jsonl; do sleep 0.1; done
    kill $!'
  contains "$output" 'the end that connects must send first'
}

@test "another back end, or Soft-RoCE's profile, cannot be another kind" {
  run -125 fabric-sim run --adapter iwarp --backend vm -- true
  contains "$output" '--adapter is for --backend sim, not vm'
  run -125 fabric-sim run --adapter infiniband --profile rxe -- true
  contains "$output" '--profile rxe is Soft-RoCE'
}

@test "a device that is made from its own ibv_devinfo is the same device" {
  for adapter in 'roce gids=link/v1,5:ipv4 active_mtu=512 max_sge=5' 'infiniband max_cqe=99' iwarp; do
    fabric-sim run --quiet --adapter "$adapter" -- ibv_devinfo -v >'first copy'
    fabric-sim run --quiet --adapter 'first copy' -- ibv_devinfo -v >second
    diff <(grep -v ffff: 'first copy') <(grep -v ffff: second) # Each run has its own addresses.
  done
}

@test "a saved file gives its limits, the run says what it left, and the replay needs no file" {
  cp "$SAMPLES/mlx5.txt" saved
  run -0 fabric-sim run --adapter saved --out out -- ibv_devinfo -v
  contains "$output" '--adapter: not imitated: '
  rm saved
  run -0 fabric-sim replay out
  grep -E 'max_qp_wr:\s+32768' <<<"$output"
  grep -E 'GID\[  2\]:.*, RoCE v1' <<<"$output"
  lacks "$(<out/run.json)" 192.0.2.7
}

@test "mtu-mismatch: short messages pass, and long ones time out" {
  both -0 'ibv_rc_pingpong -g 1 -n 5 -m 4096 -s 1024' --scenario mtu-mismatch
  both -0 'ibv_rc_pingpong -g 1 -n 5 -m 1024 -s 8192' --scenario mtu-mismatch
  both -1 'ibv_rc_pingpong -g 1 -n 5 -m 4096 -s 8192' --scenario mtu-mismatch
  contains "$output" 'transport retry counter exceeded'
  contains "$output" "does not fit the network's MTU of 1500"
}

@test "small-inline: perftest cannot make its QP" {
  both -1 'ib_write_lat -F -x 1 -n 5 -I 220' --scenario small-inline
  contains "$output" 'Unable to create QP'
  both -0 'ib_write_lat -F -x 1 -n 5 -I 101' --scenario small-inline
}

@test "one-adapter-fails: the other goes on" {
  pingpongs='ibv_rc_pingpong -g 1 -e -n 50 -d rxe0 $peer; ibv_rc_pingpong -g 1 -e -n 50 -d rxe1 -p 18516 $peer'
  run -0 fabric-sim run --scenario one-adapter-fails --time-scale 1000 --server "${pingpongs/;/ &}" -- \
    sh -c "peer={server}; $pingpongs && ibv_devinfo"
  contains "$output" 'transport retry counter exceeded'
  contains "$output" '50 iters in'
  equals "$(grep -oE 'rxe[01]$|PORT_(DOWN|ACTIVE) ' <<<"$output" | xargs)" 'rxe0 PORT_DOWN rxe1 PORT_ACTIVE'
}

@test "wrong-gid-version: the first IPv4 GID connects, and carries nothing" {
  both -1 'ibv_rc_pingpong -g 2 -n 5' --scenario wrong-gid-version
  contains "$output" 'transport retry counter exceeded'
  contains "$output" 'is RoCE v1, which cannot cross the router'
  both -0 'ibv_rc_pingpong -g 3 -n 5' --scenario wrong-gid-version
  run -0 fabric-sim run --scenario wrong-gid-version --server 'rping -s -C 1' -- rping -c -a '{server}' -C 1
}
