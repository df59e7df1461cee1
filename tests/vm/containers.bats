#!/usr/bin/env bats
# --image, under podman, with an image made from this machine's apt sources.
# shellcheck disable=SC2016  # the containers' shells expand these

load ../lib/guest

setup_file() {
  fabric_setup_file
  export IMAGE=localhost/fabric-sim-test:$$ FABRIC_ENGINE=podman FABRIC_TEST_LIMIT=400
  "$BATS_TEST_DIRNAME/../../scripts/make-image" "$IMAGE" test
}

teardown_file() {
  podman rmi --force "$IMAGE"
  fabric_teardown_file
}

# As whoever made the image, and with that user's HOME, in which podman may keep it.
setup() { cd "$(mktemp -d "$SUITE_DIR/XXXXXX")" || return; }
contained() { timeout -k 10 "$FABRIC_TEST_LIMIT" "$PREFIX/bin/fabric-sim" run --image "$IMAGE" "$@" 3>&-; }
no_containers() { [[ -z $(podman ps --all --quiet --filter "ancestor=$IMAGE") ]]; }

# Each node writes down what kind of place it is in, and then does its half of the test.
# By that path the interfaces are the container's own, and not those that the node shows.
WHERE='{ readlink /proc/self/ns/mnt; cat /proc/self/status; ls /sys/class/./net /dev/infiniband; } >node$FABRIC_NODE 2>&1'
transact() {
  run -0 contained "$@" --server "$WHERE; $TRANSFER" -- sh -c "$WHERE; $TRANSFER {server}"
  transfer_passed "$output"
  equals "$(head -qn 1 node1 node2 | grep '^mnt:' | sort -u | wc -l)" 2
  contains "$(<node1)" $'CapBnd:\t0000000000000000'
  contains "$(<node2)" $'CapBnd:\t0000000000000000'
}

@test "two containers with no network and no privileges talk over sim" {
  transact
  for node in node1 node2; do
    equals "$(sed -n '/^\/sys\/class\/.\/net/,/^$/p' $node | xargs)" '/sys/class/./net: lo'
  done
  no_containers
}

@test "they can meet over TCP too, and rules and the exit status reach through" {
  run -9 contained --fault 'drop nth=3' --time-scale 100 --server 'ibv_rc_pingpong -g 1 -e -n 10' -- \
    sh -c 'ibv_rc_pingpong -g 1 -e -n 10 {server} && exit 9'
  contains "$output" '10 iters in'
  contains "$output" "'drop nth=3' fired once"
}

@test "a role restarts in its container, has its variables, and is seen to print" {
  cp "$BATS_TEST_DIRNAME"/../../examples/cluster/* .
  cc -o mirror mirror.c -lrdmacm -libverbs
  run -0 contained --scenario restart.toml \
    --role 'spare node=1 ready="prints no records" env.PROGRAM=./mirror -- $PROGRAM'
  contains "$output" 'reconnected to'
  contains "$output" 'east  | has all 100 records'
  no_containers
}

@test "the containers go even if every process of ours is killed" {
  "$PREFIX/bin/fabric-sim" run --image "$IMAGE" -- sh -c 'touch up; exec sleep 1000' 3>&- &
  eventually test -e up
  run -1 no_containers
  # shellcheck disable=SC2046
  kill -KILL $(pgrep --parent $!) $!
  eventually no_containers
}

# As in docker/compose.yaml, where they share nothing but a volume.
@test "a container joins the run that another holds" {
  mkdir volume
  inside=/opt/fabric/libexec/fabric-sim/transfer
  node=(podman run --rm --network none --cap-drop all --ulimit nofile=1024 --ulimit nproc=1024
    --volume "$PREFIX:/opt/fabric:ro" --volume "$PWD/volume:/tmp" "$IMAGE" /opt/fabric/bin/fabric-sim)
  "${node[@]}" run --timeout 5m --fault 'drop nth=9' --time-scale 100 --server "$inside" -- \
    sh -c 'touch /tmp/up; until test -e /tmp/over; do sleep 0.1; done' 3>&- &
  eventually test -e volume/up
  run "${node[@]}" on 1 -- "$inside" '{server}'
  touch volume/over
  wait $!
  contains "$output" '100 of 100 messages were acknowledged'
}

@test "an image that is not there is refused, and not pulled" {
  IMAGE=localhost/fabric-sim-absent run -125 contained -- true
  contains "$output" 'podman has no image localhost/fabric-sim-absent'
  IMAGE=localhost/fabric-sim-absent run -125 contained --backend vm -- true
  contains "$output" 'docker save localhost/fabric-sim-absent | podman load'
}

@test "a DAT program passes in two containers in the guest, with its packets counted on the qdisc" {
  transact --backend vm
  for node in 1 2; do
    equals "$(grep -c '^uverbs' node$node)" 1
    read -r packets _ < <(counted "$output" $node)
    ((packets >= 40))
  done
}

@test "a hang and a crash in a container have their stacks, from the container's own files" {
  cp "$PREFIX/tests/bin/mishap" .
  for seconds in 5 30 120; do
    run -124 contained --timeout ${seconds}s -- sh -c 'cp mishap /var/tmp; /var/tmp/mishap null; /var/tmp/mishap cq-event'
    [[ ! -e arrived ]] || break
  done
  [[ $output == *'got SIGSEGV'*'load at mishap.c:'*'waits in ibv_destroy_cq'*'forget_cq_event at mishap.c:'* ]]
  lacks "$output" podman
}
