#!/usr/bin/env bats
# Roles: their order, readiness, output, statuses and restarts.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

EXAMPLES=$BATS_TEST_DIRNAME/../../examples

@test "roles start in order, each on its node with its variables, and their lines are labelled" {
  run -0 --separate-stderr fabric-sim run \
    --role 'first ready=exits env.PEER={b} env.LD_LIBRARY_PATH=/mine -- echo $FABRIC_ROLE $FABRIC_NODE
      test $PEER = $FABRIC_ADDR_5 && test $LD_LIBRARY_PATH = /mine:$FABRIC_RUN/lib && touch prepared' \
    --role 'b node=5 ready="prints is up" -- ls prepared >&2; printf "b is up"; exec sleep 1000' \
    -- sh -c 'server={b} b=1 device=2; test ${server}${b}${device} = ${FABRIC_ADDR_5}12 && echo "$FABRIC_NODES ${PEER-}"'
  equals "$output" '5 '
  # shellcheck disable=SC2154
  contains "$stderr" $'first | first 2\nb     | prepared\n'
  contains "$stderr" $'b     | b is up\n'
  contains "$stderr" 'stopped role b, which was idle: sleep'
}

@test "mckey, which never listens and never flushes its output, receives a multicast" {
  run -0 fabric-sim run --timeout 1m \
    --role 'receiver ready="prints joined" wait=true -- mckey -m 239.1.1.1 -b {receiver}' \
    -- sh -c 'mckey -s -m 239.1.1.1 -b $FABRIC_ADDR'
  contains "$output" 'receiver | data transfers complete'
  contains "$output" 'receiver | return status 0'
}

@test "a role is not ready because another listens, or because it listens on another port" {
  # Each gives up once the wrong listener is in the trace.
  heard='until grep -q "kind.:.liste[n]" $FABRIC_RUN/trace.jsonl; do sleep 0.01; done; exit 3'
  run -123 fabric-sim run --role 'other ready=none -- until test -e begun; do sleep 0.01; done; exec rping -s' \
    --role "silent node=2 -- touch begun; $heard" -- touch started
  contains "$output" 'role silent exited with status 3 before it listened'
  run -123 fabric-sim run --role "a ready=\"listens 7000\" -- rping -s -p 7001 & $heard" -- touch started
  contains "$output" 'role a exited with status 3 before it listened on port 7000'
  run -124 fabric-sim run --timeout 100ms --role 'a -- sleep 1000' -- touch started
  contains "$output" 'role a never listened, so CMD was not started'
  [[ ! -e started ]]
  run -0 fabric-sim run --role 'a ready="listens 7001" -- env -i rping -s -p 7001' -- rping -c -C 1 -p 7001 -a '{a}'
}

@test "a role that ends before it is ready, crashes, or is not found fails the run" {
  run -123 fabric-sim run --role 'a ready="prints up" -- echo down' -- touch started
  contains "$output" "role a exited with status 0 before it printed 'up'"
  run -123 fabric-sim run --role 'a ready=none -- sleep 1000' --role 'b ready=exits -- exit 3' -- touch started
  contains "$output" 'role b exited with status 3'
  run -123 fabric-sim run --role 'a ready=none -- sleep 1000' --role 'b -- true' -- touch started
  contains "$output" 'role b exited with status 0 before it listened'
  [[ ! -e started ]]
  run -0 fabric-sim run --role 'a ready="prints up" -- echo up; exit 5' -- true
  run -123 fabric-sim run --role 'a ready=none wait=true -- kill -SEGV $$' -- true
  contains "$output" 'role a crashed: it died of SIGSEGV'
  run -127 fabric-sim run --role 'a ready=none -- no-such-program' -- \
    sh -c 'until grep -q "\"exit\"" $FABRIC_RUN/trace.jsonl; do sleep 0.01; done'
}

@test "the run waits for a role with wait=true, and takes its status" {
  late='until grep -q "\"exit\"" $FABRIC_RUN/trace.jsonl; do sleep 0.01; done; exit 7'
  run -7 fabric-sim run --role "a ready=none wait=true -- $late" -- true
  contains "$output" 'role a exited with status 7'
  run -124 fabric-sim run --timeout 1s --role 'a ready=none wait=true -- sleep 1000' -- true
  contains "$output" 'the command had ended, and role a had not'
  run -9 fabric-sim run --role 'a ready=none wait=true -- sleep 1000' -- sh -c 'exit 9'
}

@test "a role's output is whole, however much there is, and may lose its reader" {
  fabric-sim run --quiet --role 'a ready=exits -- seq 100000' --role 'b ready=none wait=true -- seq 100000' \
    --role 'c ready=none wait=true -- seq 100000' -- true 2>log
  for role in a b c; do equals "$(sed -n "s/^$role | //p" log | cksum)" "$(seq 100000 | cksum)"; done
  # As ssh does, CMD makes the stream non-blocking; its reader then lags.
  fabric-sim run --quiet --role 'a ready=none wait=true -- until test -e go; do sleep 0.01; done; seq 100000' -- \
    perl -MFcntl -e 'fcntl(STDERR, F_SETFL, O_NONBLOCK); open(GO, ">go")' 2>&1 | { sleep 0.5 && wc -l; } >count
  equals "$(<count)" 100000
  fabric-sim run --quiet --role 'a ready=exits -- seq 100000' -- touch started 2>&1 | head -1
  [[ -e started ]]
}

@test "after a kill or a crash the node's roles start again, in order, and have their ports back" {
  for action in kill crash; do
    as_user rm -f lives
    run -0 fabric-sim run --timeout 1m --result run.json \
      --role 'daemon restart=0s -- echo daemon >>lives; exec rping -s -P' \
      --role 'setup node=2 restart=0s ready=exits -- echo setup >>lives' \
      --role 'once node=2 ready=none -- exec sleep 1000' \
      -- sh -ec 'for lines in 4 6; do
        rping -c -C 2 -a {daemon}
        fabric-sim fault add "$0 node=2"
        until test $(wc -l <lives) = $lines; do sleep 0.01; done
      done; rping -c -C 2 -a {daemon}' "$action"
    equals "$(xargs <lives)" 'daemon setup daemon setup daemon setup'
    contains "$output" 'role daemon was restarted 2 times'
    contains "$output" 'role once was killed by a rule'
    equals "$(jq -c '[.roles[].restarts]' run.json)" '[2,2,0]'
  done
}

@test "a role that cannot come back fails the run" {
  run -123 fabric-sim run --fault 'kill node=2' --role 'a restart=0s -- mkdir lock && exec rping -s' -- sleep 1000
  contains "$output" 'after its restart, role a exited with status 1 before it listened'
}

@test "a client reconnects to the one of two servers that crashed, in a run, a replay and a sweep" {
  cp "$EXAMPLES"/cluster/* .
  cc -Wall -Wextra -Werror -o mirror mirror.c -lrdmacm -libverbs
  for how in 'run --scenario restart.toml --out out' 'replay out'; do
    # shellcheck disable=SC2086
    run -0 fabric-sim $how
    equals "$(grep -c '^east | starts with no records' <<<"$output")" 2
    equals "$(grep -c '^west | starts with no records' <<<"$output")" 1
    equals "$(grep -cE '^lost .*\.2: transport retry|^reconnected to .*\.2$' <<<"$output")" 2
    contains "$output" 'east | has all 100 records'
    contains "$output" 'west | has all 100 records'
  done
  contains "$output" '1 of 1 went as recorded'

  grep -vE '^(fault|expect)' restart.toml >clean.toml
  run -0 fabric-sim sweep --points nodes --each 1 --scenario clean.toml
  contains "$output" 'no findings in 2 trials: 2 passed'
}

@test "roles are saved, shrunk and replayed" {
  roles=(--role 'idle ready=none env.A="b \"c" -- test "$A" = "b \"c" && exec sleep 1000; kill -SEGV $$'
    --role 'store wait=true -- rdma_server || kill -ABRT $$')
  run -0 fabric-sim run --save s.toml --time-scale 100 "${roles[@]}" -- rdma_client -s '{store}'
  contains "$(<s.toml)" $'[[role]]\nname = "idle"\nnode = 2\nready = "none"\nenv.A = "b \\"c"\n'

  run -123 fabric-sim run --scenario s.toml --out out --fault 'stall call=rdma_listen by=1ms' \
    --fault 'fail call=rdma_accept'
  run -0 --separate-stderr fabric-sim shrink out
  lacks "$output" stall
  run -123 as_user sh -c "$output"
  contains "$output" 'role store crashed: it died of SIGABRT'
  run -123 fabric-sim replay out
  contains "$output" '1 of 1 went as recorded, with 2 faults: role store died of SIGABRT'
}
