#!/usr/bin/env bats
# A mistake on the command line is refused before anything starts, with status 125 and its cause.

load ../lib/fabric

# refused MESSAGE OPTION...
refused() {
  run -125 fabric-sim run "${@:2}" -- touch started
  contains "$output" "$1"
  [[ ! -e started ]]
}

@test "a mistyped flag or subcommand is named, with the nearest valid one" {
  refused "'--falt'; did you mean '--fault'" --falt drop
  refused "'--timescale'; did you mean '--time-scale'" --timescale=100
  run -125 fabric-sim rnu -- true
  contains "$output" "'rnu'; did you mean 'run'"
}

@test "a mistyped rule is shown with the word pointed out" {
  refused "did you mean 'partition'" --fault 'partiton after=100'
  refused "did you mean 'rate'" --fault drop --fault 'drop rat=2%'
  contains "$output" $'drop rat=2%\n'
  contains "$output" '^^^'
}

@test "a mistyped value is named, with the nearest valid one" {
  refused "did you mean 'sim'" --backend smi
  refused "did you mean 'strict'" --profile stric
  refused BROKEN --expect BORKEN
  refused BROKEN --until BORKEN
}

@test "a value out of range is refused" {
  for option in nodes={0,251,two} devices=5 seed={-1,99999999999999999999} \
    time-scale={0,-1,nan,inf,2x} timeout={0s,soon} 'ia-alias=a b'; do
    refused "--${option%=*}: " "--$option"
  done
  refused '--out: ' --out ''
}

@test "options that do not go together are refused" {
  refused 'needs node 2' --nodes 1 --server true
  refused 'node 3' --fault 'kill node=3'
  refused 'is for --backend hca' --device mlx5_0
  refused 'may be given once' --seed 1 --seed 2
  run -125 fabric-sim run --nodes 1 -- echo '{server}'
}

@test "a missing command, value or -- is explained" {
  run -125 fabric-sim run
  contains "$output" 'name a command'
  run -125 fabric-sim run ibv_devinfo
  contains "$output" 'put -- before the command'
  refused --seed --seed
  run -125 fabric-sim on -- true
  contains "$output" 'NODE is required'
  run -125 fabric-sim
  contains "$output" 'Subcommands:'
}

@test "output that cannot be written is found before the run" {
  touch file
  refused 'file/dir: Not a directory' --out file/dir
  refused 'cannot write missing/x.pcap' --pcap missing/x.pcap
}

@test "every subcommand has help" {
  run -0 fabric-sim --help
  subcommands=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z]\+\) .*/\1/p' <<<"$output")
  contains "$subcommands" demo
  for subcommand in $subcommands; do
    run -0 fabric-sim "$subcommand" --help
    contains "${lines[0]}" "Usage: fabric-sim $subcommand"
  done
}
