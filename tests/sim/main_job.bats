#!/usr/bin/env bats
# The main job: stock programs run on the fabric, and break on demand.
# shellcheck disable=SC2030,SC2031  # each test is a subshell

load ../lib/fabric

TRANSACTIONS=(-i 50 -t 2 -w 2 -V client SR 4096 server RR 4096 server SR 256)

# transact SERVER_IA CLIENT_IA OPTION...
transact() {
  needs_dapl
  run -0 fabric-sim run "${@:3}" --out out --server "dapltest -T S -D $1" -- \
    dapltest -T T -s '{server}' -D "$2" "${TRANSACTIONS[@]}"
  dapltest_passed "$output"
}

# transfer OPTION...
transfer() { fabric-sim run "$@" --out out --server "$TRANSFER" -- "$TRANSFER" '{server}'; }

@test "the tests run as a user who is not root" {
  run -0 fabric-sim run --quiet -- id -u
  ((output != 0))
}

@test "dapltest validates its data on our provider" { transact fabric fabric; }

@test "dapltest validates its data on OFA's provider" { transact ofa ofa; }

@test "dapltest validates its data between the two, both ways round" {
  transact fabric ofa
  transact ofa fabric
}

@test "an alias opens our provider" { transact ib0 ofa-v2-ib0 --ia-alias ib0 --ia-alias ofa-v2-ib0; }

@test "ibv_devinfo shows one active device" {
  run -0 fabric-sim run -- ibv_devinfo
  equals "$(grep -c hca_id <<<"$output")" 1
  contains "$output" PORT_ACTIVE
}

@test "ibv_rc_pingpong" {
  run -0 --separate-stderr fabric-sim run --server 'ibv_rc_pingpong -g 1 -c -e' -- \
    ibv_rc_pingpong -g 1 -c -e '{server}'
  contains "$output" '1000 iters in'
}

@test "rping validates its data" {
  run -0 --separate-stderr fabric-sim run --server 'rping -s -V -C 20' -- \
    rping -c -a '{server}' -V -v -C 20
  equals "$(grep -c '^ping data: rdma-ping-' <<<"$output")" 20
}

@test "ib_send_lat and ib_write_bw" {
  for program in ib_send_lat ib_write_bw; do
    run -0 --separate-stderr fabric-sim run --server "$program -F -x 1 -s 4096 -n 100" -- \
      "$program" -F -x 1 -s 4096 -n 100 '{server}'
    grep -E '^ *4096 +100 ' <<<"$output"
  done
}

@test "dtest" {
  needs_dapl
  run -0 --separate-stderr fabric-sim run --server 'dtest -P fabric -b 4096' -- \
    dtest -P fabric -b 4096 -h '{server}'
  contains "$output" PASSED
}

@test "dtestcm" {
  needs_dapl
  run -0 --separate-stderr fabric-sim run --server 'dtestcm -P fabric -c 20' -- \
    dtestcm -P fabric -c 20 -h '{server}'
  contains "$output" 'ALL 20 CONNECTED on Client'
  contains "$output" 'Connection Test Complete'
}

@test "under loss every byte arrives once and in order" {
  run -0 transfer --fault 'drop rate=5%' --time-scale 100
  transfer_passed "$output"
  (($(count_records out '"kind":"fault"' '"name":"drop"') > 0))
  equals "$(count_records out BROKEN)" 0
}

@test "so it does for dapltest, which also reads, in both directions and on several threads" {
  transact fabric fabric --fault 'drop rate=2%' --time-scale 100
  (($(count_records out '"kind":"fault"' '"name":"drop"') > 0))
  equals "$(count_records out BROKEN)" 0
}

@test "a partition gives the sender a transport error, its flushes, and exactly one BROKEN" {
  run -1 transfer --fault 'partition after=50' --time-scale 100
  story=$(records out '"node":1,' | grep -oE 'DAT_DTO_ERR_[A-Z]+|DAT_CONNECTION_EVENT_BROKEN' | uniq)
  equals "$(head -3 <<<"$story" | xargs)" 'DAT_DTO_ERR_TRANSPORT DAT_DTO_ERR_FLUSHED DAT_CONNECTION_EVENT_BROKEN'
  equals "$(count_records out '"node":1,' DAT_DTO_ERR_TRANSPORT)" 1
  equals "$(count_records out '"node":1,' DAT_CONNECTION_EVENT_BROKEN)" 1
}

# overflow EVENT SETTINGS: in a program that drains its EVDs promptly.
overflow() {
  run -0 transfer --fault "overflow-evd stream=dto after=10 $2" --until "$1"
  contains "$output" "$1 was seen"
  lacks "$(records out "$1")" forged
}

@test "overflow-evd makes the provider's own queue overflow" {
  overflow DAT_ASYNC_ERROR_EVD_OVERFLOW
  contains "$(records out DAT_ASYNC_ERROR_EVD_OVERFLOW)" 'a DTO EVD'
}

@test "a catastrophic overflow makes the asynchronous EVD give DAT_INVALID_STATE" {
  overflow DAT_INVALID_STATE catastrophic=true
}

@test "a rule that never fired gives 123" {
  run -123 fabric-sim run --fault 'drop nth=1000000' --server 'rping -s -C 1' -- \
    rping -c -a '{server}' -C 1
  contains "$output" "'drop nth=1000000' never fired, though it matched"
}

@test "the demo tells three stories, and the command under each repeats it" {
  run -0 fabric-sim demo
  contains "$output" 'all 100 messages arrived, in order and intact'
  contains "$output" DAT_DTO_ERR_TRANSPORT
  contains "$output" DAT_INVALID_STATE
  mapfile -t commands < <(sed -z 's/\\\n//g' <<<"$output" | grep 'fabric-sim run ')
  equals "${#commands[@]}" 3
  run -0 as_user sh -c "${commands[0]}"
  run -1 as_user sh -c "${commands[1]}"
  contains "$output" 'client: the connection broke'
  run -1 as_user sh -c "${commands[2]}"
  contains "$output" 'DAT_INVALID_STATE was seen'
}
