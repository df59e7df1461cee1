#!/usr/bin/env bats
# The rules on timing that an adapter is free to choose. A program that counts on what is not
# promised passes without them and sees wrong data with them; its correct twin never does.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

# A busy machine may sleep through the delay, so the program has many rounds in which to see it.
exposes() {
  run -0 fabric-sim run -- blunders "$2" 10
  run -1 fabric-sim run --fault "$1" -- blunders "$2" 200
}

spares() { run -0 fabric-sim run --fault "$1" -- blunders "$2" 5; }

@test "delay-fetch: a buffer that is reused before its completion" {
  exposes 'delay-fetch by=10ms' reuses-early
  spares 'delay-fetch by=10ms' reuses-later
}

@test "delay-fetch leaves inline data alone" {
  run -123 fabric-sim run --fault 'delay-fetch by=10ms' -- blunders reuses-inline 5
  contains "$output" 'never fired'
  contains "$output" 'the command exited with status 0'
}

@test "reorder-placement: polling the last byte of a write, or of a receive" {
  exposes 'reorder-placement by=10ms' polls-write
  exposes 'reorder-placement by=10ms op=send' polls-receive
  spares 'reorder-placement by=10ms' awaits-immediate
  spares 'reorder-placement by=10ms' strict-flag
}

@test "delay-placement: a flag in memory with relaxed ordering" {
  exposes 'delay-placement by=10ms' relaxed-flag
  spares 'delay-placement by=10ms' strict-flag
  spares 'delay-placement by=10ms' polls-write
}

@test "delay-placement: news of a write that goes by another way" {
  exposes 'delay-placement by=10ms' tells-aside
  spares 'delay-placement by=10ms' reads-back
}

@test "a request that waits behind late data fails when its target is destroyed" {
  run -1 fabric-sim run --fault 'delay-placement by=1h' --expect RETRY_EXC_ERR -- blunders destroys-target
  contains "$output" 'RETRY_EXC_ERR was seen'
}

@test "a firing is pinned, and the pin repeats it" {
  run -0 fabric-sim run --out out --fault 'delay-placement by=1ms rate=99.9% nth=3' --seed 1 -- blunders reads-back 5
  pin=$(records out '"kind":"fault"' | grep -oP '"pin":"\K[^"]+')
  equals "$pin" 'delay-placement by=1ms node=2 conn=1 op=write nth=3'
  spares "$pin" reads-back
}

@test "correct programs pass under all three rules, on a lossy link too" {
  rules=(--fault 'delay-fetch by=200us rate=30%' --fault 'delay-placement by=200us rate=30%'
    --fault 'reorder-placement by=200us rate=30%' --seed 1 --time-scale 1000)
  run -0 fabric-sim run "${rules[@]}" --server 'rping -s -V -S 9000' -- rping -c -V -S 9000 -C 50 -a '{server}'
  run -0 fabric-sim run "${rules[@]}" --fault 'drop rate=2%' --fault 'duplicate rate=5%' \
    --server "$TRANSFER" -- "$TRANSFER" '{server}'
  transfer_passed "$output"
}

@test "a sweep finds the timing that a program counts on" {
  run -0 fabric-sim sweep --list --no-check --each 1 -- blunders polls-write 2
  contains "$output" 'reorder-placement by=20ms op=write node=2 nth=1'
  contains "$output" 'delay-fetch by=20ms op=write node=1 nth=1'
  run -1 fabric-sim sweep --no-check --points timing --each 8 --verify 'test ! -e "$FABRIC_TMP/wrong"' --out out -- \
    sh -c 'blunders polls-write 8 || touch "$FABRIC_TMP/wrong"'
  equals "$(jq -r '.trials[] | select(.outcome == "wrong") | .rules[0]' out/sweep.json | cut -d' ' -f1 | sort -u)" \
    reorder-placement
}

@test "they are refused where the device is not ours, and for other operations" {
  run -125 fabric-sim run --backend hca --fault 'delay-fetch by=1ms' -- true
  contains "$output" 'no control of the device (use sim)'
  run -125 fabric-sim run --fault 'delay-placement by=1ms op=recv' -- true
  contains "$output" 'a send or a write'
}
