#!/usr/bin/env bats
# The provider on kernel Soft-RoCE: the same file that the sim suites test.
# shellcheck disable=SC2030,SC2031  # the functions run in the subshell of their test

load ../lib/guest

# transact SERVER_IA CLIENT_IA ITERATIONS OPTION...
transact() {
  on_rxe "${@:4}" --out out --server "dapltest -T S -D $1" -- \
    dapltest -T T -s '{server}' -D "$2" -i "$3" -V client SR 4096 server RR 4096 server SR 256
}

# transfer OPTION...
transfer() { on_rxe "$@" --out out --server "$TRANSFER" -- "$TRANSFER" '{server}'; }

@test "the provider links nothing of fabric-sim" {
  for provider in "$PREFIX"/lib/libdaplrxe.so.{1,2}; do
    needed=$(readelf --dynamic "$provider" | sed -n 's/.*Shared library: \[\(.*\)\]/\1/p')
    contains "$needed" libibverbs.so.1
    run -1 grep -vE '^(lib(ibverbs|rdmacm|dat2?|c|m|stdc\+\+|gcc_s|[a-z]+san)\.so|ld-linux)' <<<"$needed"
    symbols=$(nm --demangle "$provider")
    contains "$symbols" daplrxe::
    run -1 grep -E 'fabric(::|_sim)' <<<"$symbols"
    # Nor does it look for the fabric in its environment.
    run -1 grep -aoE 'FABRIC_[A-Z]+' "$provider"
  done
}

@test "the guest loads the very file that sim does" {
  # shellcheck disable=SC2016
  entry=(sh -c 'realpath "$(awk "/^fabric u2.0 threadsafe/ { print \$5 }" "$DAT_OVERRIDE")"')
  equals "$(on_rxe --quiet -- "${entry[@]}")" "$(realpath "$PREFIX/lib/libdaplrxe.so.2")"
  equals "$(fabric-sim run --quiet -- "${entry[@]}")" "$(realpath "$PREFIX/lib/libdaplrxe.so.2")"
}

@test "ours talks to OFA, both ways round" {
  needs_dapl
  run -0 transact fabric ofa 20
  dapltest_passed "$output"
  run -0 transact ofa fabric 20
  dapltest_passed "$output"
}

@test "drop rate=1% loses no data" {
  needs_dapl
  # Some 1,500 packets, so that the rule is sure to fire.
  run -0 transact fabric fabric 150 --fault 'drop rate=1%' --time-scale 10
  dapltest_passed "$output"
  (($(dropped "$output") > 0))
  equals "$(count_records out BROKEN)" 0
}

@test "a program on our own registry survives loss, and a partition breaks it once" {
  run -0 transfer --fault 'drop rate=4%' --time-scale 10
  transfer_passed "$output"
  (($(dropped "$output") > 0))
  rm -rf out
  run -1 transfer --fault 'partition after=50' --time-scale 100
  equals "$(count_records out '"node":1,' DAT_CONNECTION_EVENT_BROKEN)" 1
}

# partition IA
partition() {
  run -0 on_rxe --fault 'partition after=200' --time-scale 100 --until BROKEN --out out \
    --server "dapltest -T S -D $1" -- dapltest -T P -s '{server}' -D "$1" -i 1000 -p 8 RW 4096 1
  contains "$output" 'BROKEN was seen'
  equals "$(count_records out '"node":1,' DAT_CONNECTION_EVENT_BROKEN)" 1
}

@test "partition after=200 gives one BROKEN" { needs_dapl && partition fabric; }
@test "partition after=200 gives one BROKEN with OFA too" { needs_dapl && partition ofa; }

@test "delay-completion delays" {
  needs_dapl
  # dapltest times only its transfers, which take some milliseconds without the rule.
  run -0 transact fabric fabric 10 --fault 'delay-completion by=3s node=1 op=recv nth=8'
  dapltest_passed "$output"
  seconds=$(awk '/Total Time/ { print int($4); exit }' <<<"$output")
  ((seconds >= 3))
}

# overflow EVENT SETTINGS
overflow() {
  run -0 transfer --fault "overflow-evd stream=dto after=10 $2" --until "$1"
  contains "$output" "$1 was seen"
  lacks "$(records out "$1")" forged
}

@test "an EVD overflows" { overflow DAT_ASYNC_ERROR_EVD_OVERFLOW; }
@test "an EVD overflows catastrophically" { overflow DAT_INVALID_STATE catastrophic=true; }
