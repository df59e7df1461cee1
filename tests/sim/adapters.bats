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
  run -0 fabric-sim run --adapter saved --save scenario.toml -- true
  contains "$output" '--adapter: not imitated: '
  rm saved
  run -0 fabric-sim replay out
  grep -E 'max_qp_wr:\s+32768' <<<"$output"
  grep -E 'GID\[  2\]:.*, RoCE v1' <<<"$output"
  lacks "$(<out/run.json)" 192.0.2.7
}

# verbs_passes ADAPTER PASSED LEFT_OUT. Every error completion must have a known cause.
verbs_passes() {
  VERBS_SUITE_MARKS=marks run -0 fabric-sim run --adapter "$1" --devices 2 --time-scale 10 --out out -- \
    verbs_suite --gtest_brief=1 hardware
  contains "$output" "[  PASSED  ] $2 tests"
  equals "$(grep -c '^\[ LEFT OUT \]' <<<"$output")" "$3"
  causes=$(LC_ALL=C awk -f "$BATS_TEST_DIRNAME/../lib/causes.awk" marks out/trace.jsonl | sort -u)
  contains "$causes" 'Errors.WrongRemoteKey key-'
  equals "$(grep -E ' (unknown|none)$' <<<"$causes")" ''
}

@test "the verbs suite passes on InfiniBand" {
  verbs_passes infiniband 183 9
  contains "$causes" 'AFullMember pkey-mismatch'
  contains "$causes" 'TheFirstTransfer bad-address'
}

@test "the verbs suite passes on iWARP" {
  verbs_passes iwarp 120 72
  contains "$causes" 'Iwarp.OneEndsDisconnectFlushesBoth disconnected'
}

@test "the verbs suite passes with mlx5's limits" {
  cp "$SAMPLES/mlx5.txt" .
  verbs_passes mlx5.txt 182 10
}

# dat_passes ADAPTER SKIPPED [TOPICS]. DAT 1.2 differs in nothing that depends on the adapter.
dat_passes() {
  FABRIC_TEST_LIMIT=600 run -0 fabric-sim conformance --adapter "$1" --dat 2.0 --filter "@(${3:-*}).*" --out out
  equals "$(grep -c '^skipped' <<<"$output")" "$2"
  equals "$(jq -r '.tests[] | select(.verdict != "passed") | .tag' out/conformance.json | grep -vc our-choice)" 0
}

@test "the DAT suite passes on iWARP, where the provider differs most" {
  dat_passes iwarp 8
  equals "$(jq -r .adapter out/conformance.json)" iwarp
  dat_passes 'iwarp peer_to_peer=yes' 0 Edge
}

@test "the DAT suite's topics of addresses and connecting pass on InfiniBand" {
  dat_passes infiniband 1 'Adapter|Parameters|Connect|Transfer|Breakage|Csp|Loss'
}

@test "the DAT suite's topics of limits pass with mlx5's" {
  cp "$SAMPLES/mlx5.txt" .
  dat_passes mlx5.txt 0 'Adapter|Parameters|Transfer|PostLimits|SharedQueue|Shortage|LesserDevice'
}

@test "stock DAT programs run on iWARP, though their server may send first" {
  needs_dapl
  run -0 fabric-sim run --adapter iwarp --server 'dapltest -T S -D fabric' -- \
    dapltest -T T -s '{server}' -D fabric -i 10 -V server SR 256 client SR 256 client RR 4096 server RW 4096
  dapltest_passed "$output"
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
  run -0 fabric-sim run --scenario small-inline --adapter 'infiniband vendor_id=0x8086' -- true
  contains "$output" 'of the scenario are not in effect: vendor_part_id=5522 max_inline=101'
}

@test "one-adapter-fails: the other goes on" {
  # Only the end that was sending hears of it.
  run -0 fabric-sim run --scenario one-adapter-fails --time-scale 1000 \
    --role 'first -- ibv_rc_pingpong -g 1 -e -d rxe0' \
    --role 'second node=2 -- ibv_rc_pingpong -g 1 -e -d rxe1 -p 18516 -n 50' -- sh -c '
      ibv_rc_pingpong -g 1 -e -d rxe0 {first} &
      until grep -q "RETRY_EXC_[E]RR" $FABRIC_RUN/trace.jsonl; do sleep 0.05; done
      kill $!
      ibv_rc_pingpong -g 1 -e -d rxe1 -p 18516 -n 50 {second} && ibv_devinfo'
  contains "$output" '[port-down]'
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
