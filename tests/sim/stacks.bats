#!/usr/bin/env bats
# A timeout shows where each thread is, and a crash comes with its stack.
# shellcheck disable=SC2016  # scripts are quoted for an inner shell

load ../lib/fabric

# The line of tests/programs/mishap.c that has the mark.
line() { echo "mishap.c:$(grep -n "// $1\$" "$BATS_TEST_DIRNAME/../programs/mishap.c" | cut -d: -f1)"; }

# hang COUNT OPTION... -- CMD...: lets the time run out, and again with more unless so many
# processes had come to their hang.
hang() {
  for seconds in 1 5 25 100; do
    rm -f arrived
    run -124 fabric-sim run --timeout "${seconds}s" "${@:2}"
    [[ ! -e arrived || $(wc -l <arrived) != "$1" ]] || return 0
  done
  fail 'it never came to its hang'
}

@test "a destroy that waits for an unacknowledged event is told in the summary, the trace and each report" {
  hang 2 --out out -- sh -c 'mishap cm-event & mishap cq-event'
  contains "$output" 'waits in ibv_destroy_cq on an event that the program got and has not acknowledged'
  contains "$output" 'waits in rdma_destroy_id on an event that the program got and has not acknowledged'
  contains "$output" "#0 ibv_destroy_cq
fabric-sim:     #1 forget_cq_event at $(line cq-event)
fabric-sim:     #2 main at "
  contains "$output" "forget_cm_event at $(line cm-event)"
  lacks "$output" 'fabric::'
  lacks "$output" 'more thread'

  # The trace has what addr2line takes.
  frame=$(records out '"wait"' ibv_destroy_cq | jq -r .stack | grep -oP '/mishap@\w+\+\K\w+' | head -1)
  contains "$(addr2line -e "$PREFIX/tests/bin/mishap" "$frame")" "$(line cq-event)"
  contains "$(fabric-sim report out)" 'x still waits in ibv_destroy_cq on an event'
  fabric-sim report out --junit out.xml --html out.html
  for report in out.xml out.html; do contains "$(<$report)" "forget_cq_event at $(line cq-event)"; done
}

@test "threads outside RDMA are shown, those that are alike only once, on every node" {
  hang 3 --nodes 4 -- sh -c 'for node in 2 3 4; do fabric-sim on $node -- mishap join & done; wait'
  contains "$output" 'mishap on nodes 2..4 (3 processes, 9 threads) waits in read on a pipe'
  contains "$output" 'mishap on nodes 2..4 (3 processes) waits in futex on the end of another thread'
  equals "$(grep -c "read_pipe at $(line read)" <<<"$output")" 1
  equals "$(grep -c "join_readers at $(line join)" <<<"$output")" 1
}

@test "so is one that spins" {
  hang 1 -- mishap spin
  [[ $output == *') is running'*"#0 spin at $(line spin)"* ]]
}

@test "where ptrace is refused it says so, and still names the RDMA call" {
  hang 1 -- mishap cq-event unseen
  contains "$output" 'waits in ibv_destroy_cq on an event'
  contains "$output" 'no stack: ptrace was refused (Operation not permitted'
}

@test "no debuginfod server is asked" {
  as_user sh -c 'strip -o stripped "$(command -v mishap)"'
  # A client of debuginfod makes its cache before it asks, even a server that is a folder.
  DEBUGINFOD_URLS=file://$PWD DEBUGINFOD_CACHE_PATH=$PWD/cache hang 1 -- sh -c './stripped null; ./stripped join'
  [[ $output == *'got SIGSEGV'*'#0 stripped+0x'*'#0 read'*'#1 stripped+0x'* ]]
  [[ ! -e cache ]]
}

@test "each rank of an MPI job is shown, whether it hangs or crashes" {
  cat >rank.c <<'END'
#include <mpi.h>
#include <stdio.h>
int main(int count, char** words) {
  MPI_Init(0, 0);
  MPI_Barrier(MPI_COMM_WORLD);
  if (count > 1) return *(volatile int*)0;
  FILE* f = fopen("arrived", "a"); fputs("\n", f); fclose(f);
  return MPI_Recv(0, 0, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
END
  mpicc.openmpi -g -o rank rank.c
  job=(mpirun.openmpi -n 2 --mca mpi_yield_when_idle 1 ./rank)
  hang 2 --result run.json -- "${job[@]}"
  # A rank that polls is seen running or napping, so the two may or may not be shown as one.
  [[ $output == *'rank on node'*'MPI_Recv'*'#1 main at rank.c:8'* ]]
  equals "$(jq -c '[.stacks[] | select(.frames[-1].line == 8) | .node] | sort' run.json)" '[1,2]'
  run ! fabric-sim run -- "${job[@]}" crash
  [[ $output == *'got SIGSEGV'*'main at rank.c:6'* ]]
}

@test "a crash comes with its stack, from CMD or any other process" {
  run -139 fabric-sim run --out out -- mishap null
  contains "$output" "got SIGSEGV
fabric-sim:     #0 load at $(line null)
fabric-sim:     #1 main at $(line main)
fabric-sim: the fabric carried nothing: no program sent an RDMA packet
fabric-sim: the command died of SIGSEGV"
  equals "$(count_records out '"state"' SIGSEGV '/mishap@')" 1
  fabric-sim report out --html out.html
  contains "$(<out.html)" "load at $(line null)"

  run -123 fabric-sim run -- sh -c 'fabric-sim on 2 -- mishap handled; true'
  [[ $output == *'mishap on node 2 (process '*') got SIGSEGV'*"#0 load at $(line null)"* ]]
  run -123 fabric-sim run -- sh -c 'crasher self; true'
  contains "$output" 'got SIGSEGV'
  run -0 fabric-sim run --expect SIGSEGV -- sh -c 'mishap null; true'
  lacks "$output" 'got SIGSEGV'
}

@test "a smashed stack does not change the signal" {
  run -134 fabric-sim run -- mishap smashed
  contains "$output" "smash_and_abort at $(line smashed)"
}
