#!/usr/bin/env bats
# conformance/verbs on the kernel's Soft-RoCE, which keeps the suite and sim's rxe profile honest.

load ../lib/guest

# Without the interposer, which alters retry counts and wildcard addresses on this back end.
on_kernel() { on_rxe --nodes 1 -- env -u LD_PRELOAD "$PREFIX/tests/bin/$1" "${@:2}"; }

@test "the suite passes on Soft-RoCE" {
  run -0 on_kernel verbs_suite kernel
  contains "$output" '[  PASSED  ]'
  # Each gives its reason in the source.
  skipped=$(sed -nE 's/^\[  SKIPPED \] ([^ ]+)$/\1/p' <<<"$output" | LC_ALL=C sort | xargs)
  by_release=Flushes.AreLostToAResetOrADestroyThatComesFirst
  [[ $(in_guest uname -r) != 6.1.* ]] || by_release=Transfer.AtomicWrite
  equals "$skipped" "$(xargs -n 1 <<<"$by_release Cm.ConnectsOverIpv6
    InProcess.AChildHearsOfItsOwnQpsThroughAnInheritedContext
    InProcess.AClosedTcpWildcardListenerDrawsNoClients
    InProcess.AHandlerCanExitAtAnyPointOfAPollingLoop
    InProcess.AHandlerThatInterruptsTheDeviceCanForkCloseAndExit
    InProcess.WithNoDescriptorLeftANewPeerWaitsAndTimersStillRun
    InProcess.WithNoDescriptorLeftItsOwnQpsStillTalk Process.TwoDevicesOfANodeReachEachOther
    States.SqdFinishesWhatHasStarted" | LC_ALL=C sort | xargs)"
}

@test "--check finds misuse on Soft-RoCE, also where it takes both ends" {
  for bug in reused_buffer:send-buffer-changed early_parsing:receive-buffer-changed; do
    run -122 on_rxe --nodes 1 --check -- "$PREFIX/tests/bin/${bug%:*}"
    contains "$output" "error: ${bug#*:} on node 1"
    contains "$output" "main at ${bug%:*}.c:"
    run -0 on_rxe --nodes 1 --check -- "$PREFIX/tests/bin/${bug%:*}_corrected"
    contains "$output" 'no errors and no risks'
  done
}

# FABRIC_SEEDS='FIRST LAST' chooses other seeds.
@test "random walks give the same results on Soft-RoCE and on sim" {
  local seeds steps=1000
  read -ra seeds <<<"${FABRIC_SEEDS:-1 24}"
  # shellcheck disable=SC2016
  local walks=(bash -c 'for seed in $(seq "$2" "$3"); do
    "$1" $seed "$4" | sed "s/^/seed $seed: /"; done' - "$PREFIX/tests/bin/verbs_walk" "${seeds[@]}" "$steps")
  export FABRIC_TEST_LIMIT=1000
  on_rxe --nodes 1 -- env -u LD_PRELOAD "${walks[@]}" >kernel
  fabric-sim run --profile rxe -- "${walks[@]}" >sim
  diff kernel sim
  equals "$(grep -c ' memory=' kernel)" $(((seeds[1] - seeds[0] + 1) * steps))
}

# The guest's own run has made a kernel device.
@test "on a machine with RDMA devices, a run on sim sees only its own" {
  run -0 in_guest ibv_devices
  contains "$output" rxe_fs
  run -0 in_guest fabric-sim run --server 'rping -s -C 3' -- \
    sh -c 'ibv_devices && rping -c -a {server} -C 3 -v'
  contains "$output" rxe0
  lacks "$output" rxe_fs
  equals "$(grep -c '^ping data' <<<"$output")" 3
}
