#!/usr/bin/env bats
# A run knows all its processes: rules reach them, their crashes count, and a server may finish.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

CLIENT=(rping -c -a '{server}' -C 5)

# Says who it is, and lives under a title that has overwritten its environment.
WORKER='$0 = "worker"; open F, ">pid.new"; print F $$; close F; rename "pid.new", "pid"; sleep 1000'

# strike ACTION STATES SCRIPT: the worker that the script starts on node 2 comes to one of the states.
strike() {
  rm -f pid
  WORKER=$WORKER run -0 fabric-sim run -- sh -ec "$3"'
    until test -e pid; do sleep 0.01; done
    fabric-sim fault add "$0 node=2"
    while grep -qs "^State:.[^$1]" "/proc/$(cat pid)/status"; do sleep 0.01; done' "$1" "$2"
  contains "$output" "'$1 node=2' fired once"
}

@test "kill, crash and pause reach a process that has changed its title" {
  strike kill Z 'fabric-sim on 2 -- perl -e "$WORKER" &'
  strike crash Z 'fabric-sim on 2 -- perl -e "$WORKER" &'
  strike pause T 'fabric-sim on 2 -- perl -e "$WORKER" &'
}

@test "they reach one that has cleared its environment, an orphan and a daemon" {
  strike kill Z 'fabric-sim on 2 -- env -u LD_PRELOAD env -i perl -e "$WORKER" &'
  strike crash Z 'fabric-sim on 2 -- perl -e "exit if fork; $WORKER"'
  strike pause T 'fabric-sim on 2 -- setsid --fork env -u LD_PRELOAD env -i perl -e "exit if fork; $WORKER"'
}

@test "they spare a process of another node that has changed its title" {
  WORKER=$WORKER run -0 fabric-sim run --nodes 3 --server 'exec rping -s' -- sh -ec '
    fabric-sim on 2 -- fabric-sim on 3 -- perl -e "exit if fork; $WORKER"
    until test -e pid; do sleep 0.01; done
    fabric-sim fault add kill node=2
    until fabric-sim fault list | grep -q " 1  *1  *kill"; do sleep 0.01; done'
  contains "$output" 'stopped what was left running on node 3: worker'
}

@test "a device's standby is not paused, named or left behind" {
  run -0 fabric-sim run --server 'echo $$ >pid; exec rping -s -P' -- sh -ec '
    rping -c -a {server} -C 1
    until pgrep --exact --parent "$(cat pid)" fabric-standby >standby; do sleep 0.01; done
    fabric-sim fault add pause node=2
    until fabric-sim fault list | grep -q " 1  *1  *pause"; do sleep 0.01; done
    grep -q "^State:.[^T]" "/proc/$(cat standby)/status"'
  [[ $output == *$'which was idle: rping\n'* ]]
  [[ ! -e /proc/$(<standby) ]]
}

@test "a rule that finds its node empty has not fired, though a completion set it off" {
  # The supervisor is held up until the one process of node 2 has been ended.
  run -123 fabric-sim run --out out --fault 'kill node=2 nth=1' -- sh -c '
    kill -STOP $PPID; fabric-sim on 2 -- lost_wakeup_corrected &
    until grep -q "kind.:.faul[t]" $FABRIC_RUN/trace.jsonl; do sleep 0.01; done
    kill -KILL $!; wait; kill -CONT $PPID'
  contains "$output" "'kill node=2 nth=1' never fired, though it matched"
}

@test "a program cannot outrun a rule on its node, however slow the supervisor is" {
  run -137 fabric-sim run --fault 'kill node=2 nth=1' -- sh -c '
    kill -STOP $PPID; fabric-sim on 2 -- lost_wakeup_corrected &
    until grep -q "kind.:.faul[t]" $FABRIC_RUN/trace.jsonl; do sleep 0.01; done
    sleep 0.3; kill -CONT $PPID; wait $!'
  contains "$output" "'kill node=2 nth=1' fired once"
}

@test "a crash is told in the summary, the outcome, the trace and each report" {
  run -123 fabric-sim run --out out -- sh -c 'fabric-sim on 2 -- crasher self; true'
  [[ $output == *backtrace*'fabric-sim: crasher on node 2 died of SIGSEGV (process '* ]]
  equals "$(jq -c '.crashes | map([.node, .name, .signal])' out/run.json)" '[[2,"crasher",11]]'
  equals "$(count_records out '"kind":"exit","node":2' '"process"' SIGSEGV '"detail":"crasher"')" 1
  run -0 fabric-sim report out
  [[ $output == *'node 2   x crasher dies of SIGSEGV'*'command exits with status 0'* ]]
  fabric-sim report out --junit out.xml --html out.html
  contains "$(<out.xml)" 'message="crasher on node 2 died of SIGSEGV"'
  contains "$(<out.html)" '<li>crasher on node 2 died of SIGSEGV'
}

@test "a crash counts however the parent waits for it, and if it never does" {
  for how in wait waitpid wait3 wait4 waitid handler system pclose ignore; do
    run -123 fabric-sim run --result run.json -- crasher $how
    equals "$how $(jq -c '[.command_exit.status, (.crashes | length)]' run.json)" "$how [0,1]"
  done
  contains "$output" 'a child of crasher on node 1 died of SIGABRT'

  # It crashes once its parent is rping: the shell would have reaped it.
  child='(until test -e go; do sleep 0.01; done; exec crasher self) & echo $! >pid'
  zombie='touch go; until grep -qs "^State:.Z" /proc/$(cat pid)/status; do sleep 0.01; done'
  run -123 fabric-sim run --server "$child; exec rping -s" -- sh -c "$zombie"
  contains "$output" 'crasher on node 2 died of SIGSEGV (process'
}

@test "the crash of an orphan counts, and that of a command from another terminal" {
  run -123 fabric-sim run -- sh -c 'fabric-sim on 2 -- env -u LD_PRELOAD env -i perl -e "
    \$parent = \$\$; exit if fork; select undef, undef, undef, 0.01 while getppid == \$parent;
    kill ILL => \$\$" | cat'
  contains "$output" 'perl on node 2 died of SIGILL'

  as_user mkfifo over
  start_fabric_sim run --result run.json -- sh -c 'echo $FABRIC_RUN >where; cat over'
  local command=$!
  eventually test -s where
  run -135 fabric-sim on 2 --run "$(<where)" -- sh -c 'kill -BUS $$'
  echo >over
  wait "$command" || true
  equals "$(jq -c '[.status, .crashes[].name]' run.json)" '[123,"sh"]'
}

@test "only the signals of a fault are crashes, and --expect allows one" {
  die='for name; do sh -c "kill -$name \$\$"; done; true'
  run -123 fabric-sim run --result run.json -- sh -c "$die" - SEGV ABRT BUS ILL FPE TRAP SYS
  equals "$(jq '.crashes | length' run.json)" 7
  run -0 fabric-sim run -- sh -c "$die" - TERM KILL PIPE HUP USR1
  run -0 fabric-sim run --expect SIGABRT -- sh -c "$die" - ABRT
  run -123 fabric-sim run --expect SIGABRT -- sh -c "$die" - ABRT SEGV
  run -123 fabric-sim run --expect SIGABRT -- true
}

@test "CMD's own failure stays the status, and --until hides no crash" {
  run -11 fabric-sim run -- sh -c 'crasher self; exit 11'
  contains "$output" 'crasher on node 1 died of SIGSEGV'
  run -123 fabric-sim run --until ESTABLISHED --server 'rping -s' -- \
    sh -c 'crasher self; exec rping -c -a {server}'
}

@test "a crash in a run inside a run is that run's alone" {
  run -0 fabric-sim run -- sh -c 'fabric-sim run -- crasher self; fabric-sim run -- crasher wait; true'
}

@test "a crash under gdb counts once, whatever its threads" {
  run -123 fabric-sim run --result run.json -- gdb -nx -batch \
    -ex 'handle SIGSEGV nostop' -ex run --args "$PREFIX/tests/bin/crasher" self
  equals "$(jq -c '.crashes | map(.name)' run.json)" '["crasher"]'
}

@test "the crash of an MPI rank is named, though Open MPI's handler and mpirun come between" {
  mpicc -x c -o rank - <<<'
    #include <mpi.h>
    int main(void) { MPI_Init(0, 0); return *(volatile int*)0; }'
  run ! fabric-sim run -- mpirun -n 1 --mca pml ob1 --mca btl self ./rank
  [[ $output == *@('Process received signal'|'Caught signal 11')*'fabric-sim: rank on node 1 died of SIGSEGV'* ]]
}

@test "a sweep finds the crash of a process whose launcher exits with an ordinary status" {
  run -1 fabric-sim sweep --points calls --each 1 --timeout 100s -- \
    sh -c 'ASAN_OPTIONS=$ASAN_OPTIONS:abort_on_error=1 unchecked_registration 2>&- || exit 11'
  [[ $output == *'crash: unchecked_registration on node 1 died of SIG'*', after ibv_reg_mr failed'* ]]
}

@test "a server that is still at work may finish, and so crash" {
  for work in 'sleep 0.05' 'sleep 0.1; sleep 0.1; sleep 1.2' \
    'perl -e "select undef, undef, undef, 0.1"' 'timeout 1.5 sh -c "while :; do :; done"'; do
    run -123 fabric-sim run --server "rping -s -C 5; $work; kill -SEGV \$\$" -- "${CLIENT[@]}"
    contains "$output" 'the server crashed: it died of SIGSEGV'
    lacks "$output" 'stopped the server'
  done
}

@test "so may one that sleeps in the very process that listened" {
  run -123 fabric-sim run --server 'exec perl -MIO::Socket -e "
    IO::Socket::INET->new(Listen => 1, LocalPort => 18998) or die; sleep 2; kill ABRT => \$\$"' -- true
  contains "$output" 'the server crashed: it died of SIGABRT'
}

@test "an idle server is not waited for, and is named" {
  for server in 'exec rping -s -P' 'rping -s -C 5; sleep 1000' \
    'rping -s -P & while sleep 0.2; do :; done'; do
    run -0 fabric-sim run --server "$server" -- "${CLIENT[@]}"
    contains "$output" 'stopped the server, which was idle: '
  done
  [[ $output == *'idle: rping, sh'* ]]
  run -0 fabric-sim run --server 'exec rping -s -C 5' -- "${CLIENT[@]}"
  lacks "$output" stopped
}

@test "a server that never finishes is named, and what our SIGTERM does to it is no finding" {
  run -0 fabric-sim run --server 'trap "kill -SEGV \$\$" TERM; rping -s -P & while :; do :; done' -- true
  contains "$output" 'stopped the server, which was still at work: rping, sh'
  contains "$output" 'sh on node 2 died of SIGSEGV while it was being stopped'
}
