#!/usr/bin/env bats
# What `fabric-sim run` and `fabric-sim on` give a command, and what they make of its end.
# shellcheck disable=SC2016,SC2154  # scripts are quoted for an inner shell; bats sets $stderr

load ../lib/fabric

@test "the streams of CMD pass through untouched, and our lines go to standard error" {
  run -0 --separate-stderr fabric-sim run --seed 7 -- sh -c 'cat; echo oops >&2' <<<'a {server} b'
  equals "$output" 'a {server} b'
  equals "${stderr_lines[0]}" oops
  contains "${stderr_lines[2]}" 'seed 7, exit status 0'
}

@test "arguments reach CMD as they are, with no shell in between" {
  run -0 fabric-sim run --quiet -- printf '[%s]' 'a b' '' '$HOME;*' -- --help $'\xff'
  equals "$output" $'[a b][][$HOME;*][--][--help][\xff]'
}

@test "the exit status is that of CMD, as a shell has it" {
  run -7 fabric-sim run -- sh -c 'exit 7'
  run -138 fabric-sim run -- sh -c 'kill -USR1 $$'
  contains "$output" 'died of SIGUSR1'
  touch plain
  run -126 fabric-sim run -- ./plain
  run -127 fabric-sim run --fault drop -- no-such-program
  contains "$output" 'no-such-program: command not found'
}

@test "output of our own that cannot be written is an error" {
  run -125 as_user sh -c 'fabric-sim --version >/dev/full'
  contains "$output" 'cannot write the output: No space left'
  run -125 as_user sh -c 'fabric-sim doctor --backend sim >/dev/full'
  contains "$output" 'cannot write the output'
}

@test "a seed is chosen at random, and shown" {
  run -0 fabric-sim run -- true
  first=$(grep -o 'seed [0-9]*' <<<"$output")
  run -0 fabric-sim run -- true
  lacks "$output" "$first,"
}

@test "a node has its own number, address and device, and knows every node's address" {
  run -0 fabric-sim run --quiet --nodes 3 -- sh -c '
    test "$FABRIC_NODE $FABRIC_ADDR $FABRIC_DEVICE" = "1 $FABRIC_ADDR_1 {device}" &&
    test {server} = "$FABRIC_ADDR_2" &&
    fabric-sim on 3 -- sh -c "echo \$FABRIC_NODE \$FABRIC_NODES \$FABRIC_ADDR \$FABRIC_DEVICE"'
  [[ $output =~ ^3\ 3\ 127\.[0-9]+\.[0-9]+\.3\ rxe0$ ]]
}

@test "on passes the status through, adds nothing to the search paths, and knows the nodes" {
  run -5 fabric-sim run -- fabric-sim on 2 -- sh -c 'exit 5'
  paths='echo $LD_PRELOAD $LD_LIBRARY_PATH $PATH $ASAN_OPTIONS'
  run -0 fabric-sim run --quiet -- sh -c "$paths; fabric-sim on 2 -- sh -c '$paths'"
  equals "${lines[1]}" "${lines[0]}"
  run -125 fabric-sim run -- fabric-sim on 3 -- true
  contains "$output" 'there is no node 3: the run has 2'
}

@test "the user's own preloads and sanitizer options stay" {
  run -0 as_user env ASAN_OPTIONS=abort_on_error=1 "$PREFIX/bin/fabric-sim" run --quiet -- \
    sh -c 'LD_PRELOAD=$LD_PRELOAD:libm.so.6 fabric-sim on 2 -- printenv LD_PRELOAD ASAN_OPTIONS'
  contains "${lines[0]}" libm.so.6:
  [[ ${lines[1]} == verify_asan_link_order=0*:abort_on_error=1 ]]
}

@test "dat.conf names our provider for both versions and both kinds of program, and OFA's" {
  run -0 fabric-sim run --quiet --ia-alias ib0 --ia-alias fabric -- \
    sh -c 'cut -d" " -f1-3 "$DAT_OVERRIDE" | sort | xargs'
  wanted=$(echo {fabric,ib0}\ {u1.2,u2.0}\ {non,}threadsafe ofa\ u2.0\ {non,}threadsafe)
  equals "$output" "$wanted"
}

@test "CMD starts once the server listens, whose output goes to standard error" {
  run -0 --separate-stderr fabric-sim run \
    --server 'echo node $FABRIC_NODE; sleep 0.3; touch late; rping -s' -- ls
  equals "$output" late
  contains "$stderr" 'node 2'
}

@test "a server may put itself in the background" {
  run -0 fabric-sim run --server '(sleep 0.2; rping -s -C 1) &' -- rping -c -a '{server}' -C 1
}

@test "a server that ends before it listens is reported, and CMD does not start" {
  run -123 fabric-sim run --server 'exit 3' -- touch started
  contains "$output" 'the server exited with status 3 before it listened'
  run -127 fabric-sim run --server no-such-program -- touch started
  [[ ! -e started ]]
}

@test "a server that crashes gives 123, and one that merely fails is mentioned" {
  client=(sh -c 'rping -c -a {server} -C 1 && cat ended')
  as_user mkfifo ended
  run -123 fabric-sim run --server 'rping -s -C 1; exec 9>ended; kill -ABRT $$' -- "${client[@]}"
  contains "$output" 'the server crashed: it died of SIGABRT'
  run -0 fabric-sim run --server 'rping -s -C 1; exec 9>ended; exit 4' -- "${client[@]}"
  contains "$output" 'the server exited with status 4'
}

@test "a status is a crash if a shell made it of one, and not if it is a negative errno" {
  run -139 fabric-sim run -- sh -c 'sh -c "kill -SEGV \$\$"; exit'
  contains "$output" 'the command died of SIGSEGV'
  run -146 fabric-sim run -- sh -c 'exit $((256 - 110))'
  contains "$output" 'the command exited with status 146'
}

@test "an empty value is refused, and not taken for a flag left out" {
  for words in 'report . --junit' 'run --result' 'stat --run' 'shrink . --seen' replay; do
    # shellcheck disable=SC2086  # several words
    run -125 fabric-sim $words ''
    contains "$output" 'it must not be empty'
  done
}

@test "--timeout gives 124, also while the server has not listened" {
  run -124 fabric-sim run --timeout 100ms -- sleep 1000
  run -124 fabric-sim run --timeout 100ms --server 'sleep 1000' -- true
  contains "$output" 'the server never listened'
}

@test "--expect gives 123 unless the event is seen" {
  pair=(--server 'rping -s -C 1' -- rping -c -a '{server}' -C 1)
  run -0 fabric-sim run --expect ESTABLISHED "${pair[@]}"
  run -123 fabric-sim run --expect ESTABLISHED --expect REJECTED "${pair[@]}"
  contains "$output" 'REJECTED was expected, and never seen'
}

@test "--until stops a command that would never end, with success" {
  run -0 fabric-sim run --until ESTABLISHED --server 'rping -s' -- rping -c -a '{server}'
  contains "$output" 'stopped by --until'
  run -6 fabric-sim run --until ESTABLISHED -- sh -c 'exit 6'
  contains "$output" 'ESTABLISHED was never seen'
}

@test "the command that a failure prints repeats the run" {
  run -123 fabric-sim run --nodes 3 --fault 'drop nth=9' -- printf '%s\n' "it's" '$x'
  first=("${lines[@]}")
  eval "run -123 ${first[-1]#*to repeat: }"
  equals "${lines[0]} ${lines[1]}" "it's \$x"
  equals "${lines[-1]}" "${first[-1]}"
}

@test "--out keeps the trace and the outcome" {
  run -3 fabric-sim run --out 'new dir/kept' -- sh -c 'exit 3'
  equals "$(count_records 'new dir/kept' '"kind":"exit"' '"value":3')" 1
  contains "$(<'new dir/kept/run.json')" '"status": 3'
}

@test "kill and crash end every process of their node, and no other" {
  for action in kill crash; do
    run -0 fabric-sim run --nodes 3 -- sh -c '
      mkfifo "up-$0"
      fabric-sim on 3 -- sleep 1000 & bystander=$!
      fabric-sim on 2 -- sh -c "env -u LD_PRELOAD env -i sleep 1000 & echo >up-$0; wait" | cat & victims=$!
      read -r _ <"up-$0"
      fabric-sim fault add "$0 node=2" && wait $victims && kill -0 $bystander' "$action"
    contains "$output" "'$action node=2' fired once"
  done
}

@test "a server that a rule kills has not crashed, and a rule that hits nothing has not fired" {
  as_user mkfifo alive
  run -0 fabric-sim run --fault 'kill node=2 at=10ms' --server 'exec 9<>alive; rping -s' -- \
    sh -c 'cat 8<>alive <alive 8>&-'
  run -123 fabric-sim run --fault 'kill node=2' -- true
  run -137 fabric-sim run --fault 'kill node=1 at=10ms' -- sleep 1000
  contains "$output" 'the command was killed by a rule'
}

@test "pause stops a node until it is over" {
  run -0 fabric-sim run --server 'echo $$ >pid; exec rping -s' --fault 'pause node=2' -- sh -c '
    stopped() { grep -q "^State:.T" "/proc/$(cat pid)/status"; }
    until stopped; do sleep 0.01; done
    fabric-sim fault remove 1
    while stopped; do sleep 0.01; done'
}

@test "a static verbs program is refused, and any other earns a warning" {
  echo 'int main(void) { return 0; }' | cc -static -x c -o plain -
  echo 'char path[] = "class/infiniband_verbs"; int main(void) { return 0; }' |
    cc -static -x c -o verbs -
  run -0 fabric-sim run -- ./plain
  contains "$output" 'statically linked, so it cannot see the sim device: use --backend vm'
  run -125 fabric-sim run -- ./verbs
  contains "$output" 'use --backend vm'
  run -125 fabric-sim run --server './verbs -s' -- true
  run -125 fabric-sim run -- fabric-sim on 2 -- ./verbs
}

@test "a program built with AddressSanitizer sees the device" {
  cc -fsanitize=address -x c -o asan - -libverbs <<<'
    #include <infiniband/verbs.h>
    int main(void) { int n = 0; ibv_free_device_list(ibv_get_device_list(&n)); return n != 1; }'
  run -0 fabric-sim run -- ./asan
}

@test "a report of AddressSanitizer in the server counts as a crash" {
  cc -fsanitize=address -x c -o faulty - <<<'int main(int n, char** words) { return *words[n]; }'
  run -123 fabric-sim run --server ./faulty -- true
  contains "$output" 'the server died of SIGABRT'
}

@test "the last of 250 nodes reaches the server, and a node can have four devices" {
  run -0 fabric-sim run --nodes 250 --server 'rping -s -C 1' -- \
    fabric-sim on 250 -- rping -c -a '{server}' -C 1 -V
  run -0 fabric-sim run --devices 4 -- ibv_devices
  equals "$(grep -c rxe <<<"$output")" 4
}

@test "a run inside a run is a fabric of its own" {
  run -0 fabric-sim run --fault 'fail call=ibv_reg_mr' -- sh -c '
    fabric-sim run --server "rping -s -C 1" -- sh -c "rping -c -a \$FABRIC_ADDR_2 -C 1" &&
      ! ibv_rc_pingpong -g 1'
}

@test "--pcap says when there was nothing to capture" {
  run -0 fabric-sim run --pcap none.pcap -- true
  contains "$output" 'none.pcap is empty'
}
