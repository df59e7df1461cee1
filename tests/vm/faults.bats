#!/usr/bin/env bats
# The tests of conformance/scenarios, the C API and live control, on the guest's Soft-RoCE: as rxe,
# and standing in for an adapter as hca.

load ../lib/guest

export FABRIC_TEST_LIMIT=900

# The device of the guest's own run.
HCA=(--backend hca --device rxe_fs0_1)

setup_file() { fabric_setup_file && TMPDIR=$SUITE_DIR start_guest; }

# play PATTERNS OPTION...: sets `skipped`, and shows each with its reason.
play() {
  run -0 in_guest scenarios --share-runs --gtest_filter="$(xargs <<<"$1" | tr ' ' :)" "${@:2}"
  grep -B1 -E '^\[  SKIPPED \] .* ms\)$' <<<"$output" | sed '/^--$/d; s/^/# /' >&3
  skipped=$(sed -nE 's/^\[  SKIPPED \] ([^ ]+) \([0-9]+ ms\)$/\1/p' <<<"$output" | LC_ALL=C sort | xargs)
}

passed() { grep -c '^\[       OK \]' <<<"$output"; }

# Left out for their time: each of these waits for the kernel's CM, or needs a run to itself.
@test "the recipes, actions, selectors and schedules work on rxe" {
  play '-*.IsSentAgainWhenLost/* *.AConnectionMendsThemAll *.APartitionThatHeals* *.AtWaits*
    *.APausedNode*' --backend rxe
  equals "$skipped" "$(xargs <<<'
    CmAction.APartitionCutsConnectionMessages CmAction.LosingEveryRequestEndsInUnreachable
    Fork.LetsTheChildUseAnInheritedChannelAndLeavesTheParentAlone
    LinkAction.ConnChoosesByOrderOfCreation LinkAction.Reorder
    LinkAction.ThreeLossesOfOnePacketAreTooManyForTwoRetries
    LinkAction.TwoLossesOfOnePacketNeedTwoRetries NewerCalls.AProgramsOwnCmEventComesBack
    NewerCalls.SimRefusesFlushesAsAnAdapterWithoutThemDoes Selector.OnTheLinkByConnection
    StaleConnection.VerbsAfterAPowerCut')"
  (($(passed) >= 85))
}

@test "each action that needs no control of the link works on hca" {
  local tests='Reject.FailsASynchronousConnect CmEvent.FollowsEstablished UnansweredAddress.Verbs
    DelayCompletion.Delays* HoldCompletion.Lets* FailCompletion.Flushes* OverflowEvd.LosesOne*
    CatastrophicOverflow.Dat CqOverrun.Verbs StarvedReceiver.VerbsWithFewRetries Fail.Follows*
    Stall.Makes* Limit.Shows* PortFlap.VerbsQueriesChange Event.Waits* DeviceRemoval.Verbs
    RevokedKey.Verbs NodeAction.Kill* NodeAction.Pause* ExtendedCalls.MeetCompletionRules
    Selector.OnCompletions Selector.OnKeys Selector.OnRequests Slots.StayTaken*
    Memlock.CountsEach*'
  play "$tests" "${HCA[@]}"
  equals "$(passed)" "$(wc -w <<<"$tests")"
}

@test "rules meet the steps that rsockets takes on rxe, and its traffic crosses the link" {
  local program=(rstream -C 2 -I 1 -S 64)
  run -0 on_rxe --fault 'delay by=1ms' --expect ESTABLISHED --server "${program[*]}" -- \
    "${program[@]}" -s '{server}'
  run -255 on_rxe --fault reject --server "${program[*]}" -- "${program[@]}" -s '{server}'
  contains "$output" 'rconnect: Connection refused'
}

@test "the C API works on rxe and on hca" {
  run -0 on_rxe -- env EXPECTED_BACKEND=rxe sh -c 'api_test && stat_test'
  run -0 in_guest fabric-sim run "${HCA[@]}" -- env EXPECTED_BACKEND=hca api_test
}

# from_host SUBCOMMAND...: as from another terminal, with blanks squeezed.
from_host() {
  local answer
  answer=$(timeout "$FABRIC_TEST_LIMIT" "$PREFIX/bin/fabric-sim" "$@" --run "$SUITE_DIR"/fabric-run-*) &&
    tr -s ' ' <<<"$answer"
}
listed() { [[ $(from_host fault list) == *"$1"* ]]; }

# It ends once it has had a completion, and then an async event.
start_program() { fabric-sim on 1 -- late_loader cm >said 2>&1 & }

@test "another terminal holds a completion in a vm run, sees it held, and releases it" {
  equals "$(from_host fault add hold-completion)" 1
  equals "$(from_host fault add 'event type=LID_CHANGE nth=1')" 2
  in_guest start_program
  eventually listed ' 1 1 1 hold-completion'
  contains "$(from_host stat cqs --json | tr -d ' ')" '"held":1'
  contains "$(from_host stat qps)" ' RC ERR '
  lacks "$(<said)" 'LID change'

  from_host fault release 1
  eventually grep -q 'LID change' said
  from_host fault remove 1
  run -0 from_host fault list
  contains "$output" 'event type=LID_CHANGE'
  lacks "$output" hold-completion
  run -125 from_host fault release 1
}
