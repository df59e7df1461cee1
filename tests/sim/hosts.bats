#!/usr/bin/env bats
# Each node is a host: it has a name and an identity of its own, and ssh reaches it.
# shellcheck disable=SC2016  # the run's shells expand these

load ../lib/fabric

# No test may reach the real ssh. This one only says how it was called.
setup() {
  fabric_setup
  mkdir mock
  printf '%s\n' '#!/bin/sh' 'echo "real ssh on $(hostname):" "$@" | tee -a "$HOME/calls"; exit 42' >mock/ssh
  chmod 755 mock mock/ssh
  PATH=$PWD/mock:$PATH
}

in_run() { fabric-sim run --quiet --nodes 3 -- sh -ec "$1"; }

@test "every way of asking gives the node's name" {
  run -0 in_run 'fabric-sim on 3 -- sh -c "hostname; hostname -f; uname -n; cat /etc/hostname /proc/sys/kernel/hostname"'
  equals "$(uniq -c <<<"$output" | xargs)" '5 fabric-node3'
}

@test "the nodes' identities differ, and a crash changes only the boot ID" {
  ask='echo $(cat /proc/sys/kernel/random/boot_id /etc/machine-id) $(hostid) $(hostname -I)'
  export ask
  run -0 in_run 'for node in 1 2 3 3; do fabric-sim on $node -- sh -c "$ask"; done
    fabric-sim on 3 -- sh -c "fabric-sim fault add \"crash node=3\" >/dev/null; exec sleep 100" || true
    until grep -q "kind.:.faul[t]" $FABRIC_RUN/trace.jsonl; do sleep 0.02; done
    fabric-sim on 3 -- sh -c "$ask"'
  output=$(grep -E '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12} [0-9a-f]{32} [0-9a-f]{8} [0-9.]+$' <<<"$output")
  equals "$(wc -l <<<"$output")" 5
  equals "$(for field in 1 2 3 4; do cut -d' ' -f$field <<<"$output" | sort -u | wc -l; done | xargs)" '4 3 3 3'
}

@test "names and addresses resolve both ways" {
  run -0 in_run 'echo $FABRIC_ADDR_2 fabric-node2
    getent hosts fabric-node2; getent hosts $FABRIC_ADDR_2; getent ahosts FABRIC-NODE2. | sed "s/STREAM//;q"
    perl -MSocket=:all -le "@h = gethostbyname(q(fabric-node2)); print inet_ntoa(\$h[4]), q( ), \$h[0];
      print \$ENV{FABRIC_ADDR_2}, q( ), scalar gethostbyaddr(\$h[4], AF_INET);
      print \$ENV{FABRIC_ADDR_2}, q( ), (getnameinfo(pack_sockaddr_in(22, \$h[4])))[1]"'
  equals "$(tr -s ' ' <<<"$output" | uniq -c | awk '{ print $1 }')" 7
  run -2 in_run 'getent ahosts fabric-node4'
  run -2 in_run 'getent hosts fabric-node0'
}

@test "ssh runs a command on a node, with its input, output and status" {
  run -0 in_run 'for host in $(cat $FABRIC_HOSTFILE); do ssh $host hostname; done'
  equals "$(xargs <<<"$output")" 'fabric-node1 fabric-node2 fabric-node3'
  run -7 in_run 'echo in | ssh fabric-node2 "cat; echo {dev""ice}" "\$FABRIC_NODE;" exit 7'
  equals "$output" $'in\n{device} 2'
  run -0 in_run 'echo "echo \$FABRIC_NODE" | ssh fabric-node2; echo unread | ssh -n fabric-node2 cat'
  equals "$output" 2
  run -255 in_run 'ssh fabric-node2 kill -9 \$\$'
}

@test "ssh takes a node in every form, and never hands one to the real ssh" {
  for form in me@fabric-node2 ssh://me@fabric-node2:22 Fabric-Node2.local '$FABRIC_ADDR_2' \
    '-xqp22 -l me -o BatchMode=yes fabric-node2' 'fabric-node2 -t -i key --' '-- fabric-node2' \
    '-o "HostName fabric-node2" alias'; do
    run -0 in_run "ssh $form hostname"
    equals "$output" fabric-node2
  done
  run -0 in_run '$HOME/mock/ssh -x fabric-node2 hostname; PATH=$HOME/mock:/bin ssh fabric-node3 hostname'
  equals "$output" $'fabric-node2\nfabric-node3'

  for form in fabric-node4 fabric-node99999999999 '-J fabric-node2 real' '-W fabric-node2:22 real' \
    '-o ProxyJump=a,me@fabric-node2 real' '-L 80:fabric-node2:80 real' '-N -D 1080 fabric-node2' \
    '-Z what fabric-node2'; do
    run -255 in_run "ssh $form hostname"
    [[ $output == 'ssh: '* ]]
  done
  run -255 in_run 'env -u FABRIC_RUN ssh fabric-node2 true'
  [[ ! -e calls ]]
}

@test "ssh to a real host is the real ssh's, on the machine itself" {
  for arguments in 'git@example.invalid git-upload-pack fabric-node2' -V '-i fabric-node1.key -Z fabric-nodes'; do
    run -42 in_run "ssh $arguments"
    equals "$output" "real ssh on $(hostname): $arguments"
    run -42 in_run "fabric-sim run --quiet -- \$HOME/mock/ssh $arguments"
    contains "$output" ": $arguments"
  done
  run ! in_run 'git ls-remote git@example.invalid:repository'
  contains "$(<calls)" "git@example.invalid git-upload-pack 'repository'"
}

@test "a program stays on its node when it is given another's environment" {
  run -0 in_run 'ssh fabric-node2 env FABRIC_NODE=1 FABRIC_ADDR=$FABRIC_ADDR DAT_OVERRIDE=$DAT_OVERRIDE \
    printenv FABRIC_NODE FABRIC_ADDR DAT_OVERRIDE; printf "%s\n" 2 $FABRIC_ADDR_2 $FABRIC_RUN/nodes/2/dat.conf'
  equals "${lines[*]:0:3}" "${lines[*]:3}"
}

@test "a run within a run is found from outside, whatever boot ID its node has" {
  run -0 in_run 'fabric-sim run --quiet -- sh -c "
    env -u LD_PRELOAD -u FABRIC_RUN fabric-sim on --run \${FABRIC_RUN##*-} 2 -- hostname"'
  equals "$output" fabric-node2
}

@test "a run in which the fabric carried nothing says so" {
  run -0 fabric-sim run -- ibv_devinfo
  contains "$output" 'the fabric carried nothing'
  run -0 fabric-sim run --server 'rping -s -C 1' -- rping -c -C 1 -a fabric-node2
  lacks "$output" 'carried nothing'
}
