#!/usr/bin/env bats
# device= strikes one of a node's adapters, and leaves the others working.

load ../lib/fabric

# pingpong DEVICE RULE
pingpong() {
  fabric-sim run --devices 2 --time-scale 100 --fault "$2" --until RETRY_EXC_ERR \
    --server "ibv_rc_pingpong -e -n 20 -g 1 -d $1" -- ibv_rc_pingpong -e -n 20 -g 1 -d "$1" '{server}'
}

@test "a rule on the link or on completions meets only its device's traffic" {
  for rule in 'partition node=2 after=5' 'fail-completion status=RETRY_EXC_ERR node=1 nth=5'; do
    run -0 pingpong rxe1 "$rule device=rxe1"
    contains "$output" 'RETRY_EXC_ERR was seen'
    run -123 pingpong rxe0 "$rule device=rxe1"
    contains "$output" '20 iters in'
  done
}

@test "one process sees one port down and the other up" {
  run -0 fabric-sim run --quiet --devices 3 --fault 'port-down device=rxe1' -- ibv_devinfo
  equals "$(grep -oE 'rxe[0-9]$|PORT_[A-Z]+' <<<"$output" | xargs)" \
    'rxe0 PORT_ACTIVE rxe1 PORT_DOWN rxe2 PORT_ACTIVE'
}

@test "one process loses one device and keeps the other" {
  for rule in 'event type=DEVICE_FATAL' remove-device; do
    for lost in 0 1; do
      run fabric-sim run --devices 2 --fault "$rule device=rxe$lost" -- ibv_devinfo
      equals "$(grep hca_id <<<"$output" | xargs)" "hca_id: rxe$((1 - lost))"
    done
  done
}

@test "a device that the nodes lack is refused" {
  run -125 fabric-sim run --fault 'port-down device=rxe1' -- true
  contains "$output" 'names rxe1, but a node has only 1 (see --devices)'
}
