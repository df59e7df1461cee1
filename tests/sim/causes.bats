#!/usr/bin/env bats
# Each kind of mistake gets its cause, with the facts of both ends. verbs.bats and
# conformance/scenarios check the cause of every error that the suite and the recipes have.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

# says PATTERN: a line of the summary is this, where * stands for anything.
says() {
  local line
  # shellcheck disable=SC2053
  for line in "${lines[@]}"; do [[ $line != "fabric-sim: "$1 ]] || return 0; done
  fail "no line like: $1" "in: $output"
}

# blunder CASE CODE PATTERN [OPTION...]
blunder() {
  run -1 fabric-sim run "${@:4}" -- blunders "$1"
  says "$3 \[$2\]"
}

@test "keys" {
  blunder dead-key key-dead \
    'node 1: write wr_id=7 failed with REM_ACCESS_ERR: rkey 0x* was a region of node 2, deregistered *s earlier'
  says '  on node 2, QP 0x* got QP_ACCESS_ERR; 3 requests were flushed'
  blunder own-key key-local '*: rkey 0x* is the key of a region of node 1 itself*'
  blunder own-buffer key-local '*'
  blunder swapped-key key-unknown '* names no region or window of node 2, though with its bytes swapped it would'
  blunder range key-range '* of node 2 with 16384 bytes at *, and the range of 64 bytes at * ends 8 bytes past its end'
  blunder right key-rights '* is a region of node 2 without IBV_ACCESS_REMOTE_WRITE'
}

@test "receives" {
  blunder short-receive short-receive '*: the receive wr_id=3 of * node 2 has room for 2000 bytes, and the message has 3000'
  says '  on node 2, recv wr_id=3 failed with LOC_LEN_ERR'
  blunder no-receive no-receive '* of node 2 had no receive posted; it was given up with rnr_retry 2'
}

@test "a request that is still being retried at a timeout" {
  # On a busy machine, the timeout may come before the request.
  for seconds in 1 10; do
    run -124 fabric-sim run --timeout "${seconds}s" -- blunders no-receive-ever
    [[ $output != *'[no-receive]'* ]] || break
  done
  says 'node 2: a request from QP * of node 1 had to be sent again: * had no receive posted \[no-receive\]'
}

@test "retries that run out because the ends do not match" {
  blunder senders-qp qp-mismatch '*RETRY_EXC_ERR: node 2 has no QP 0x10005*retry_cnt 2 and timeout 8 (1 ms a try)'
  blunder targets-qp qp-mismatch "*: QP 0x10000 of node 2 was given dest_qp_num 0x10005, and the sender's QP number is 0x10000;*"
  blunder psn psn-mismatch '* of node 2 expected PSN 0xfffffe and got 0x1234*'
  blunder gid gid-mismatch '* of node 2 was given the GID of node 2, and the sender is on node 1;*'
  blunder mtu mtu-mismatch '*: a packet of 1024 bytes does not fit * of node 2, whose path_mtu is 512*'
  blunder closed peer-closed '* of node 2 had been disconnected, or moved to ERR;*'
}

@test "retries that run out under a rule name that rule, and no other" {
  blunder write packet-loss "*: packets from node 1 to node 2 were lost to the rule 'drop from=1';*" \
    --fault 'delay by=1us' --fault 'drop from=1'
  blunder write packet-loss "*: answers from node 2 to node 1 were lost to the rule 'corrupt op=ack';*" \
    --fault 'corrupt op=ack'
  blunder write packet-delay "* were held up for 60.0 s by the rule 'delay by=1m';*" --fault 'delay by=1m'
  blunder psn psn-mismatch '*' --fault 'drop nth=1 attempt=1' --fault 'delay by=1us'
  lacks "${output%%to repeat*}" 'the rule'
}

@test "queues, and a program that spins on a full one" {
  blunder full-queue send-queue-full '*ENOMEM: the send queue of * is full with 7 requests, all of them unsignalled*' --out out
  equals "$(count_records out '"kind":"clue"')" 1
  blunder inline inline-size '*: wr_id=7 has 100 bytes inline, and * has max_inline_data 64'
  blunder overrun cq-overrun 'node 2: * has room for 3 completions, and process * (blunders) had stopped polling it after 1'
}

@test "calls" {
  blunder state wrong-state '*: QP * of node 1 is in RESET, and takes none before RTS'
  blunder limit over-limit '*ibv_create_qp failed with EINVAL: max_send_wr is 1000000, and can be at most 32767'
  run ! fabric-sim run --server 'rping -s' -- fabric-sim on 2 -- rping -s
  says 'node 2: rdma_bind_addr failed with *: * port 7174 is taken on node 2: process * (rping) listens on that port \[address-in-use\]'
}

@test "a wrong argument is named" {
  run -0 fabric-sim run --result run.json -- wrong_calls
  equals "$(jq -r '.causes[] | .why' run.json)" "the port's number is 0, and must be at least 1
the access flags have a bit that means nothing
the iova and the address must have one offset in their pages
the window's type is 3, and can be at most 2
multicast needs an id of RDMA_PS_UDP and a multicast address
REUSEADDR must be set before the id is bound
AFONLY must be set before the id listens or resolves
ACK_TIMEOUT is for RC
the id is not bound to a device"
}

@test "an event that librdmacm makes of a failed call has that call's cause" {
  run -0 fabric-sim run --adapter 'roce max_mcast_grp=0' --result run.json -- sh -c 'mckey -m 239.1.1.1 -b $FABRIC_ADDR -s'
  says 'node 1: * MULTICAST_ERROR with status *: max_mcast_grp is 0 \[over-limit\]'
  contains "$(<run.json)" 'the QP is not attached to that group'
}

@test "a probe is kept out of the summary of a run that went well, unless it is expected" {
  run -0 fabric-sim run --result run.json -- blunders probes
  lacks "$output" max_inline_data
  contains "$(<run.json)" 'max_inline_data is 8192'
  run -0 fabric-sim run --expect EINVAL -- blunders probes
  says '*max_inline_data is 8192*'
}

@test "a rejection is shown even if the program hides it, but not if a later try works" {
  run -0 fabric-sim run --server 'rping -s' -- sh -c 'rping -c -a {server} -p 7175; true'
  says 'node 1: * REJECTED with status 8: nothing listened on * port 7175: node 2 listens on port 7174 \[no-listener\]'
  run -0 fabric-sim run --server 'rping -s' -- sh -c 'rping -c -a {server} -p 7175; rping -c -C 1 -a {server}'
  lacks "$output" '[no-listener]'
}

@test "a DAT program of either version is told of its EPs, LMRs and EVDs" {
  for program in dat1_blunders dat2_blunders; do
    run -1 fabric-sim run --out "$program" -- "$program"
    says 'node 1: write cookie=7 on EP 0x* failed with DAT_DTO_ERR_REMOTE_ACCESS: rmr_context 0x* was an LMR of node 1, freed * earlier \[key-dead\]'
    says "*: a DTO EVD of node 1 (0x*) has room for 2 events, and process * ($program) had stopped taking them \[evd-overflow\]"
    run -0 fabric-sim report "$program"
    for sentence in 'this process has a service point that listens on' 'max_request_dtos is 1000000, and the IA' \
      '(UNCONNECTED) [wrong-state]' 'in another PZ than EP' 'without DAT_MEM_PRIV_LOCAL_WRITE_FLAG' \
      'ends 4 bytes past its end' 'have 200 bytes, and EP' 'has max_message_size 128' 'has max_recv_dtos 3'; do
      contains "$output" "$sentence"
    done
    if grep -F 'cause: ' <<<"$output" | grep -wE 'QP|wr_id|rkey|lkey|region'; then fail 'it is told of verbs'; fi
  done
}

@test "the trace and every report have the cause" {
  run -1 fabric-sim run --out out -- blunders dead-key
  sentence='was a region of node 2, deregistered'
  contains "$(records out '"kind":"cause"' '"status":"IBV_WC_REM_ACCESS_ERR"' '"cause":"key-dead"')" "$sentence"
  contains "$(<out/run.json)" '"flushed": 3'
  run -0 fabric-sim report out
  contains "$(grep -A1 'fails with IBV_WC_REM_ACCESS_ERR' <<<"$output")" "cause: rkey"
  fabric-sim report out --html page.html --junit junit.xml
  contains "$(grep '<tr><td><span class="badge bad">key-dead' page.html)" "$sentence"
  contains "$(grep '<failure' junit.xml)" "$sentence"
}

@test "JUnit has the cause of a run that passed" {
  run -0 fabric-sim run --out out -- sh -c 'blunders range; true'
  fabric-sim report out --junit junit.xml
  contains "$(<junit.xml)" '<system-out>'
  contains "$(<junit.xml)" '[key-range]'
}
