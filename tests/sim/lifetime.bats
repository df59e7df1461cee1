#!/usr/bin/env bats
# However a run ends it leaves nothing behind, and while it lives it is private.
# shellcheck disable=SC2016,SC2030,SC2031  # scripts for an inner shell; each test is a subshell

load ../lib/fabric

# Spreads over both nodes, out of its session and out of its environment, says where, and waits.
SPRAWL='
  fabric-sim on 2 -- sleep 1000 & echo $! >>pids
  (setsid env -u LD_PRELOAD env -i sleep 1000 & echo $! >>pids)
  echo $$ >>pids; echo $PPID >supervisor; echo "$FABRIC_RUN" >where.new; mv where.new where
  wait'

start_sprawl() {
  start_fabric_sim run "$@" -- sh -c "$SPRAWL"
  command=$!
  eventually test -e where
}

ended() { ! grep -qs '^State:.[^Z]' "/proc/$1/status"; }

nothing_left() {
  local pid
  [[ -s pids && -s where && ! -e $(<where) ]] || return
  for pid in $(<pids); do ended "$pid" || return; done
}

status_of() { wait "$1" && status=0 || status=$?; }

@test "what CMD leaves running is stopped, even if it ignores SIGTERM" {
  run -0 fabric-sim run -- sh -c "trap '' TERM; ${SPRAWL%wait}"
  nothing_left
}

@test "SIGINT, SIGTERM and SIGHUP leave nothing, and the server goes too" {
  for signal in INT TERM HUP; do
    rm -f pids where
    start_sprawl --server 'echo $$ >>pids; exec rping -s'
    kill "-$signal" "$command"
    status_of "$command"
    equals "$status" $((128 + $(kill -l "$signal")))
    nothing_left
  done
}

@test "a timeout leaves nothing" {
  run -124 fabric-sim run --timeout 500ms --server "$SPRAWL" -- true
  [[ ! -e where ]] || nothing_left # unless the machine is so slow that nothing had started
}

@test "SIGKILL of the command leaves nothing" {
  start_sprawl
  kill -KILL "$command"
  eventually nothing_left
}

@test "SIGKILL of the whole job leaves nothing" {
  set -m
  start_sprawl
  set +m
  kill -KILL -- "-$command"
  eventually nothing_left
}

@test "SIGKILL of the supervisor is reported, and leaves nothing" {
  start_sprawl
  kill -KILL "$(<supervisor)"
  status_of "$command"
  equals "$status" 125
  eventually nothing_left
}

@test "what is left when both are killed is removed by the next run" {
  start_sprawl
  kill -STOP "$command" "$(<supervisor)"
  kill -KILL "$(<supervisor)" "$command"
  eventually ended "$command"
  eventually ended "$(<supervisor)"
  run -0 fabric-sim run -- true
  eventually nothing_left
}

@test "a directory that only looks like a run's is left alone, unlike that of one killed at birth" {
  as_user mkdir -m 700 fabric-run-{mine,filled,recent,Killed}
  as_user touch fabric-run-filled/file fabric-run-Killed/fabric-sim.lock.new
  touch -d '1 hour ago' fabric-run-{mine,filled,Killed}
  run -0 as_user env TMPDIR="$PWD" fabric-sim run --quiet -- printenv FABRIC_RUN
  contains "$output" "$PWD/fabric-run-"
  equals "$(echo *)" 'fabric-run-filled fabric-run-mine fabric-run-recent'
}

# on_terminal SCRIPT: runs it under fabric-sim on a terminal, whose keyboard is descriptor 8.
on_terminal() {
  echo "$1" >script.sh
  mkfifo -m 666 keys
  exec 8<>keys
  as_user env --default-signal=INT SHELL=/bin/sh \
    script -qec 'exec fabric-sim run -- sh script.sh' /dev/null <keys >screen &
  command=$!
}

@test "Ctrl-C at a terminal leaves nothing" {
  on_terminal "$SPRAWL"
  eventually test -e where
  printf '\3' >&8
  status_of "$command"
  equals "$status" 130
  contains "$(<screen)" 'interrupted by SIGINT'
  nothing_left
}

@test "CMD has the terminal, and like a debugger may live on after Ctrl-C" {
  on_terminal '
    trap "touch caught" INT
    touch ready
    until test -e caught; do sleep 0.01; done
    read -r word </dev/tty && test -t 1 && echo "read $word"
    exit 9'
  eventually test -e ready
  printf '\3' >&8
  eventually test -e caught
  echo on >&8
  status_of "$command"
  contains "$(<screen)" 'read on'
  equals "$status" 9
}

@test "Ctrl-C again and again ends a command that ignores it" {
  on_terminal "trap '' INT; $SPRAWL"
  eventually test -e where
  press() { printf '\3' >&8 && nothing_left; }
  eventually press
  status_of "$command"
  equals "$status" 130
}

@test "its owner can enter a run from another terminal, and is stopped with it" {
  start_sprawl
  where=$(<where)
  run -0 fabric-sim on 2 --run "${where##*-}" -- printenv FABRIC_RUN FABRIC_NODE
  equals "${lines[*]}" "$where 2"
  start_fabric_sim on 2 --run "$where" -- sh -c 'echo $$ >>pids; touch joined; exec sleep 1000'
  eventually test -e joined
  kill "$command"
  status_of "$command"
  nothing_left
  run -125 fabric-sim on 2 --run "$where" -- true
}

@test "a run's directory is closed to other users, and it listens on no network port" {
  run -0 fabric-sim run --quiet --server 'echo $$ >pid; exec rping -s' -- sh -c '
    stat -c %a "$FABRIC_RUN"
    readlink /proc/$(cat pid)/fd/* /proc/$PPID/fd/* | sed -n "s/socket:.\(.*\)./ \1 /p" >sockets
    grep " 00010000 .* @" /proc/net/unix >abstract # Listeners that anybody could connect to
    test -s sockets && ! cat abstract /proc/net/tcp* /proc/net/udp* /proc/net/raw* | grep -F -f sockets'
  equals "$output" 700
}

@test "a wildcard port is bound to the node's address, unless FABRIC_KEEP_WILDCARD is on" {
  bound_to() {
    FABRIC_KEEP_WILDCARD=$1 fabric-sim run --quiet -- perl -MSocket -e '
      socket(S, AF_INET, SOCK_STREAM, 0) && setsockopt(S, SOL_SOCKET, SO_REUSEADDR, 1) &&
        bind(S, pack_sockaddr_in(18999, INADDR_ANY)) or die $!;
      $address = inet_ntoa((unpack_sockaddr_in(getsockname(S)))[1]);
      print $address eq $ENV{FABRIC_ADDR} ? "node" : $address'
  }
  equals "$(bound_to '') $(bound_to 0) $(bound_to 1)" 'node node 0.0.0.0'
}

@test "a timeout says when it came before the command" {
  run -124 fabric-sim run --timeout 100ms --server 'sleep 1000' -- true
  contains "$output" 'timed out before the command started'
}

@test "another user can neither find a run, nor enter it, nor change its rules" {
  ((EUID == 0)) || skip 'only root can be two users'
  start_sprawl
  stranger() { timeout "$FABRIC_TEST_LIMIT" setpriv --reuid=65533 --regid=65533 --clear-groups "$@" 3>&-; }
  where=$(<where)
  cd /
  run -125 stranger fabric-sim fault add --run "${where##*-}" drop
  contains "$output" 'no live run'
  run -125 stranger fabric-sim on 1 --run "$where" -- true
  contains "$output" 'not the directory of a live run of yours'
  run -125 stranger env FABRIC_RUN="$where" fabric-sim fault add drop
  contains "$output" 'Permission denied'
  kill "$command"
  status_of "$command"
}

@test "eight runs at once, on the same ports, do not meet" {
  as_user mkdir listening
  for number in {1..8}; do
    start_fabric_sim run --timeout "${FABRIC_TEST_LIMIT}s" \
      --server "ibv_rc_pingpong -g 1 -n $((number * 10)) -s $((number * 100)) & rping -s -C 5; wait" -- \
      sh -c 'touch listening/{server}
             until test $(ls listening | wc -l) = 8; do sleep 0.05; done
             until rping -c -a {server} -C 5 -V; do sleep 0.05; done
             until ibv_rc_pingpong -g 1 -n ${0}0 -s ${0}00 {server}; do sleep 0.05; done' "$number"
    commands[number]=$!
  done
  for command in "${commands[@]}"; do wait "$command"; done
}
