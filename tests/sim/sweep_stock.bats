#!/usr/bin/env bats
# `fabric-sim sweep` on stock programs. Most of the time goes to waiting out their hangs.

load ../lib/sweep

@test "a sweep of stock rping runs to the end, and finds the hang that the manual shows" {
  run -1 fabric-sim sweep --each 1 --jobs 32 --out out --server 'rping -s -C 2' -- \
    rping -c -C 2 -a '{server}'
  lacks "$(outcomes out)" 'not run'
  findings | grep '^hang: the command waits in ibv_get_cq_event.*, after rdma_connect failed$'
}

@test "a sweep of stock dapltest runs to the end" {
  needs_dapl
  run -1 fabric-sim sweep --each 1 --jobs 32 --out out --server 'dapltest -T S -D fabric' -- \
    dapltest -T T -s '{server}' -D fabric -i 2 client SR 256 server SR 256
  lacks "$(outcomes out)" 'not run'
  findings | grep '^hang: the command waits in dat_evd_wait.*, after DAT_ASYNC_ERROR_EVD_OVERFLOW$'
}
