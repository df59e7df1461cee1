#!/usr/bin/env bats
# conformance/dat/walk: several threads take random steps through the DAT API, under random faults.

export FABRIC_TEST_LIMIT=600
load ../lib/fabric

@test "the provider keeps to the model, and the walks get somewhere" {
  RC_PARAMS='seed=1 max_success=20' run -0 fabric-sim run --time-scale 100 -- dat_walk
  contains "$output" '20 walks passed'
  for reached in 'checked '{send,receive,write,read,bind} 'fired fail' DAT_DTO_ERR_FLUSHED \
    DAT_CONNECTION_EVENT_{ESTABLISHED,DISCONNECTED,BROKEN,PEER_REJECTED} DAT_INVALID_STATE_PZ_IN_USE; do
    contains "$output" $'\t'"$reached"$'\n'
  done
  grep -P '\tfired (drop|corrupt|reorder|partition)$' <<<"$output"
}

@test "a walk that meets a wrong answer fails, and prints a command that fails again" {
  local forgery='fail call=dat_ep_post_recv return=DAT_INTERNAL_ERROR'
  RC_PARAMS='seed=1 noshrink=1' run -1 fabric-sim run --time-scale 100 --fault "$forgery" -- dat_walk
  contains "$output" 'dat_ep_post_recv gave DAT_INTERNAL_ERROR'
  [[ $output =~ $'To repeat it:\n  fabric-sim run '([^$'\n']+) ]]
  run -1 eval "fabric-sim run --fault '$forgery' ${BASH_REMATCH[1]}"
  contains "$output" 'dat_ep_post_recv gave DAT_INTERNAL_ERROR'
}

@test "a rule that the model does not know is refused" {
  run -2 fabric-sim run -- dat_walk 1 2 100 'kill node=1'
  contains "$output" "the model does not know what 'kill node=1' may do"
}
