#!/usr/bin/env bats
# The tools of start-up scripts find a node's devices, and agree with verbs.
# shellcheck disable=SC2016  # the run's shells expand these

load ../lib/fabric

PATH=$PATH:/usr/sbin:/sbin

# on_node_2 SCRIPT OPTION...
on_node_2() { fabric-sim run --quiet --devices 2 "${@:2}" -- fabric-sim on 2 -- sh -ec "$1"; }

@test "ibstat, ibv_devices, rdma and sysfs give the same GUID, on each kind of adapter" {
  for adapter in roce infiniband; do
    run -0 on_node_2 'ibstat rxe1 | grep "Node GUID"; ibv_devices | grep rxe1; rdma dev show rxe1
      cat /sys/class/infiniband/rxe1/node_guid' --adapter $adapter
    equals "$(tr -d : <<<"$output" | grep -c 020000fffe000102)" 4
  done
  run -0 on_node_2 'rdma dev show rxe1' --adapter iwarp
  contains "$output" 'node_type rnic'
}

@test "rdma link gives each port's interface, or its LID" {
  run -0 on_node_2 'rdma link'
  for i in 0 1; do contains "${lines[i]}" "link rxe$i/1 state ACTIVE physical_state LINK_UP netdev fabric$i"; done
  run -0 on_node_2 'ibv_devinfo -d rxe1 | grep port_lid; ibstat rxe1 1 | grep "Base lid"
    rdma link show rxe1/1 | grep -o " lid [0-9]*"' --adapter infiniband
  equals "$(grep -oE '[1-9][0-9]*$' <<<"$output" | uniq -c | awk '{ print $1 }')" 3
  run ! on_node_2 'rdma link delete rxe0'
  contains "$output" 'not supported'
}

@test "a script gets from a device to its interface and address" {
  run -0 on_node_2 'ls /sys/class/net /sys/class/infiniband/rxe1/device/net
    realpath /sys/class/infiniband/rxe1/device /sys/class/net/fabric1/device
    cat /sys/class/net/fabric0/device/infiniband/*/ports/1/state'
  equals "${lines[*]:0:6}" '/sys/class/infiniband/rxe1/device/net: fabric1 /sys/class/net: fabric0 fabric1 lo'
  equals "${lines[*]:6}" '/sys/devices/fabric1 /sys/devices/fabric1 4: ACTIVE'
  run -0 on_node_2 'echo $FABRIC_ADDR $(cat /sys/class/net/fabric0/address /sys/class/net/fabric0/mtu)
    for all in "" fabric0; do
      ip -json address show $all | jq -r ".[] | select(.ifname == \"fabric0\") | [.addr_info[].local, .address, .mtu] | join(\" \")"
    done'
  equals "$(uniq -c <<<"$output" | awk '{ print $1 }')" 3
  run -0 on_node_2 'ip -4 -oneline address show lo'
  contains "$output" 127.0.0.1/8
}

@test "a port that is down shows everywhere, though no program has the device open" {
  run -0 on_node_2 'ask() { echo $(ibstat $1 1 | grep State) $(rdma link show $1/1 | cut -d" " -f4) \
      $(cat /sys/class/infiniband/$1/device/net/*/operstate); }
    ask rxe0; ask rxe1; fabric-sim fault remove 1; ask rxe1' --fault 'port-down node=2 device=rxe1'
  equals "$output" $'State: Active ACTIVE up\nState: Down DOWN down\nState: Active ACTIVE up'
}

@test "the counters of the port that carries the traffic move" {
  pingpong='ibv_rc_pingpong -d rxe1 -g 1 -e -n 10 -s 4096 -m 4096'
  run -0 --separate-stderr fabric-sim run --devices 2 --server "$pingpong" -- sh -ec "
    cd /sys/class/infiniband/rxe1/ports/1/counters
    cat port_xmit_data; $pingpong {server} >&2; cat port_xmit_data port_rcv_data port_rcv_packets
    cat /sys/class/infiniband/rxe0/ports/1/counters/port_xmit_data"
  # In units of four bytes; and an acknowledgement for each message.
  equals "$(xargs <<<"$output")" '0 10240 10240 20 0'
}
