#!/usr/bin/env bats
# The rxe and hca back ends, on the guest's kernel, with plain verbs programs.
# shellcheck disable=SC2016  # the guest's shell expands these

load ../lib/guest

# rping COUNT OPTION...
rping() {
  on_rxe "${@:2}" --server 'rping -s -V' -- rping -c -a '{server}' -V -v -C "$1"
}
pings() { grep -c '^ping data: rdma-ping-' <<<"$output"; }

# When all is done, rping closes its event channel under the thread that reads it, which may exit.
rping_finished() {
  ((status == 0)) || contains "$output" $'client DISCONNECT EVENT...\nrdma_get_cm_event: Bad file descriptor'
}

fired() {
  [[ $output =~ \'$1\'\ fired\ (once|twice|[0-9]+) ]] || fail "'$1' did not fire" || return
  sed 's/once/1/; s/twice/2/' <<<"${BASH_REMATCH[1]}"
}

host_state() {
  ls /sys/class/net /sys/class/infiniband
  cat /proc/net/{route,arp,if_inet6} /proc/sys/net/ipv4/conf/{all,default}/{rp_filter,accept_local,arp_ignore}
}

@test "the kernel's filter decides as the board does" {
  run -0 in_guest link_filter_check --gtest_brief=1
}

@test "a node sees its own device, and its packets cross the link" {
  run -0 --separate-stderr on_rxe --nodes 3 -- fabric-sim on 3 -- ibv_devices
  equals "$(grep -o 'rxe_[a-z0-9_]*' <<<"$output")" rxe_fs1_3
  run rping 10
  rping_finished
  equals "$(pings)" 10
  read -r packets dropped < <(counted "$output" 1)
  ((packets >= 30 && dropped == 0))
}

@test "drop loses what it says, in the direction that it says" {
  run -0 on_rxe --fault 'drop from=2 op=send every=10 count=3' --server 'ibv_rc_pingpong -g 1 -c -e -n 40' -- \
    ibv_rc_pingpong -g 1 -c -e -n 40 '{server}'
  contains "$output" '40 iters in'
  equals "$(counted "$output" 1 | cut -d' ' -f2) $(counted "$output" 2 | cut -d' ' -f2)" '0 3'
  equals "$(fired 'drop from=2 op=send every=10 count=3')" 3
}

# Prints the time that ten round trips of 4 KiB take, in milliseconds.
ten_round_trips() {
  on_rxe "$@" --server 'ibv_rc_pingpong -g 1 -e -n 10' -- ibv_rc_pingpong -g 1 -e -n 10 '{server}' |
    awk '/iters in/ { print int($4 * 1000) }'
}

@test "delay and throttle take at least their time, and delays add up" {
  (($(ten_round_trips --fault 'delay by=20ms op=send from=1' --fault 'delay by=10ms op=send to=2') >= 290))
  (($(ten_round_trips --fault 'throttle to=1mbit from=2') >= 290))
}

# Fewer faults than retries: here repeats count too, so every= alone can keep hitting one packet.
@test "the peer's device sees what duplicate, reorder and corrupt do" {
  for case in duplicate:duplicate_request reorder:out_of_seq_request corrupt:out_of_seq_request; do
    run -0 --separate-stderr on_rxe --fault "${case%:*} from=1 op=send every=7 count=5" \
      --server 'ibv_rc_pingpong -g 1 -c -e -n 10 -s 16384' -- sh -c '
      ibv_rc_pingpong -g 1 -c -e -n 10 -s 16384 {server} >&2 &&
        cat /sys/class/infiniband/${FABRIC_DEVICE%1}2/ports/1/hw_counters/$0' "${case#*:}"
    ((output > 0))
  done
}

@test "connection messages are picked by name" {
  run rping 1 --fault 'drop-cm message=rep nth=1' --fault 'delay-cm by=500ms message=req' --out out
  rping_finished
  equals "$(pings)" 1
  equals "$(fired 'drop-cm message=rep nth=1')" 1
  equals "$(counted "$output" 2 | cut -d' ' -f2)" 1
}

@test "a rule that no packet meets gives 123" {
  run -123 rping 1 --fault 'drop op=atomic'
  contains "$output" "'drop op=atomic' never fired"
}

@test "a partition breaks a program that asks for retry_cnt 7, and the summary says how" {
  run -0 rping 1000 --fault 'partition after=20' --time-scale 100 --until RETRY_EXC_ERR
  contains "$output" 'retry_cnt 7'
  contains "$output" "the rule 'partition after=20' had cut the link [packet-loss]"
  (($(pings) < 10))
}

@test "a cause is given where it shows above the device, and is otherwise unknown" {
  run ! on_rxe --server 'rping -s' -- rping -c -a '{server}' -p 7175
  contains "$output" '[no-listener]'
  run -1 on_rxe -- blunders dead-key
  contains "$output" 'wr_id=7 failed with REM_ACCESS_ERR: the other end refused the rkey, its rights or its range [unknown]'
  contains "$output" '3 requests were flushed'
  run -1 on_rxe --fault revoke-key -- blunders write
  contains "$output" "the rule 'revoke-key' had revoked its rkey [key-revoked]"
  # Soft-RoCE frees an unsignalled request's place at its ACK, so that must be late.
  run -1 on_rxe --fault 'delay by=500ms op=ack' -- blunders full-queue
  contains "$output" '[send-queue-full]'
}

@test "a rule added to a live run acts at once, and one removed acts no more" {
  run on_rxe --time-scale 100 --server 'rping -s -P' -- sh -c '
    fabric-sim fault add partition
    timeout 3 rping -c -a {server} -v -C 1; echo "cut: $?"
    fabric-sim fault remove 1
    rping -c -a {server} -v -C 2'
  rping_finished
  contains "$output" 'cut: 124'
  equals "$(pings)" 2
}

@test "port-down cuts the node off" {
  run -0 rping 1000 --fault 'port-down node=2 after=20' --time-scale 100 --until RETRY_EXC_ERR
  (($(dropped "$output") > 0))
}

# The server dies while the client waits for it. A DREQ, if sent at all, is sent at once.
@test "the peer hears of a kill, and nothing of a crash" {
  run -0 rping 1000 --fault 'kill node=2 nth=10' --until RDMA_CM_EVENT_DISCONNECTED
  run -0 on_rxe --fault 'crash node=2 nth=10' --out out --server 'rping -s' -- sh -c '
    rping -c -a {server} &
    until grep -q "kind.:.exi[t]" $FABRIC_RUN/trace.jsonl; do sleep 0.2; done; sleep 1'
  equals "$(count_records out '"node":1,' RDMA_CM_EVENT_ESTABLISHED)" 1
  equals "$(count_records out '"node":1,' RDMA_CM_EVENT_DISCONNECTED)" 0
  (($(dropped "$output") > 0))
}

@test "TCP is cut by a crash and by a partition, as on sim" {
  run -0 on_rxe --nodes 3 -- tcp_test --gtest_brief=1
  contains "$output" 'PASSED  ] 5 tests'
}

@test "a client reconnects to a role that restarts after a crash" {
  cp "$BATS_TEST_DIRNAME"/../../examples/cluster/* .
  cc -o mirror mirror.c -lrdmacm -libverbs
  run -0 on_rxe --scenario restart.toml
  contains "$output" 'reconnected to'
  contains "$output" 'east | has all 100 records'
}

# Each waits until the other's server listens, on the same port.
two_runs() {
  for pair in 'a b' 'b a'; do
    # shellcheck disable=SC2086
    fabric-sim run --backend rxe --server 'rping -s -V' -- sh -c '
      echo $FABRIC_ADDR >$0; until [ -e $1 ]; do sleep 0.1; done
      rping -c -a {server} -V -v -C 3' $pair &
  done
  wait -n
  local first=$?
  wait -n && return $first
}

@test "a server finishes its clean-up, and the crash of its child counts" {
  run -123 on_rxe --server 'rping -s -C 1; sleep 0.3; crasher self; true' -- rping -c -a '{server}' -C 1
  contains "$output" 'crasher on node 2 died of SIGSEGV'
}

@test "two runs at once do not meet, and leave the host as it was" {
  before=$(in_guest host_state)
  run in_guest two_runs
  rping_finished
  equals "$(pings)" 6
  [[ $(<a) != "$(<b)" ]]
  equals "$(in_guest host_state)" "$before"
}

# The command's parent is the supervisor, and that one's is the front.
kill_a_run() {
  fabric-sim run --backend rxe -- sh -c 'ls /sys/class/infiniband; kill -KILL $(ps -o ppid= $PPID) $PPID' || true
}
host_state_is() { [[ $(in_guest host_state) == "$1" ]]; }

@test "the host is restored even if every process of ours is killed" {
  before=$(in_guest host_state)
  run -0 in_guest kill_a_run
  contains "$output" rxe_fs1_2
  eventually host_state_is "$before"
}

make_adapter() {
  ip link add mine type veth peer name other
  ip link set other up
  ip link set mine up
  rdma link add rxe_mine type rxe netdev mine
}

@test "hca works over a device made beforehand, and refuses faults of the link" {
  in_guest make_adapter
  hca=(in_guest fabric-sim run --backend hca --device rxe_mine)
  run -125 "${hca[@]}" -- true
  contains "$output" $'rxe_mine has no IPv4 address\n    fix: sudo ip address add ADDRESS/24 dev mine'
  in_guest ip address add 192.0.2.1/24 dev mine

  run -0 "${hca[@]}" --fault 'delay-completion by=5ms' --server 'rping -s -V' -- \
    rping -c -a '{server}' -V -v -C 3
  equals "$(pings)" 3
  run "${hca[@]}" --fault 'fail call=ibv_reg_mr node=1' --server 'rping -s' -- rping -c -a '{server}' -C 1
  contains "$output" 'reg_mr failed'

  run -125 "${hca[@]}" --fault 'drop rate=1%' -- true
  contains "$output" 'the hca back end cannot do drop'
  run -125 in_guest fabric-sim run --backend hca --device mlx5_0 -- true
  contains "$output" $'no RDMA device \'mlx5_0\'\n    fix: give --device one of: rxe_fs0_1 rxe_mine'
}

@test "doctor finds that Soft-RoCE works here, and not from another network namespace" {
  run -0 in_guest fabric-sim doctor --backend rxe
  equals "$output" 'rxe: works'
  run -0 in_guest fabric-sim doctor --backend hca
  contains "$output" 'hca: works, with --device rxe_fs0_1'
  run -1 in_guest unshare --net fabric-sim doctor --backend rxe
  contains "$output" '--network host'
}

# hang_under_yama SCOPE TIMEOUT: as nobody, in a process that is not the supervisor's own child.
hang_under_yama() {
  local scope=/proc/sys/kernel/yama/ptrace_scope before
  before=$(<$scope)
  echo "$1" >$scope
  setpriv --reuid=65534 --regid=65534 --clear-groups \
    fabric-sim run --backend sim --timeout "$2" -- sh -c 'mishap join; true' 2>&1 || true
  echo "$before" >$scope
}

@test "stacks need no privilege where Yama's ptrace_scope is 1, and where it is 2 the summary says so" {
  for timeout in 5s 30s; do
    run -0 in_guest hang_under_yama 1 $timeout
    [[ $output != *join_readers* ]] || break
  done
  contains "$output" 'join_readers at mishap.c:'
  run -0 in_guest hang_under_yama 2 2s
  contains "$output" 'no stack: ptrace was refused (Operation not permitted; kernel.yama.ptrace_scope is 2)'
}
