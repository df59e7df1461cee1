# shellcheck shell=bash
# The single measurements of scripts/benchmark. Each function prints one number.

run() { fabric-sim run --quiet --timeout 600s "${OPTIONS[@]}" "$@" 2>/dev/null </dev/null; }
OPTIONS=()

# column N: that column of the last line that starts with a number.
column() { awk -v n="$1" '$1 ~ /^[0-9]+$/ { value = $n } END { if (value == "") exit 1; print value }'; }
# figure NAME: the sum over lines "NAME VALUE".
figure() { awk -v name="$1" '$1 == name { sum += $2; seen = 1 } END { if (!seen) exit 1; print sum }'; }

# seconds COMMAND...
seconds() {
  local start=$EPOCHREALTIME
  "$@" >/dev/null || return
  awk -v start="$start" -v end="$EPOCHREALTIME" 'BEGIN { print end - start }'
}

# with OPTION... -- COMMAND...: adds options to the runs of COMMAND.
with() {
  local OPTIONS=("${OPTIONS[@]}")
  while [[ $1 != -- ]]; do
    OPTIONS+=("$1")
    shift
  done
  "${@:2}"
}

# A rule that never fires gives status 123, which is what is wanted here.
unfired() { "$@" || (($? == 123)); }

perftest() { unfired run --server "$* -F -x 1 -d {device}" -- "$@" -F -x 1 -d '{device}' '{server}'; }
send_latency() { perftest ib_send_lat -s 8 -n "${1:-100000}" | column 6; }            # mean, in us
write_latency() { perftest ib_write_lat -s 8 -n 100000 | column 6; }                  # likewise
message_rate() { perftest ib_send_bw -s 8 -n 1000000 | column 5; }                  # millions in a second
write_bandwidth() { perftest ib_write_bw -s 65536 -n "${1:-10000}" | column 4; }      # MiB/s

# The peers run under fabric-sim only for its time limit and its private address. They get none of its
# libraries.
ucx() {
  # shellcheck disable=SC2016
  run -- env -u LD_PRELOAD UCX_TLS=posix,self sh -c '
    ucx_perftest >/dev/null &
    until ucx_perftest "$FABRIC_ADDR" -f "$@"; do sleep 0.05; done' sh "$@"
}
ucx_latency() { ucx -t tag_lat -s 8 -n 100000 | column 4; }
ucx_bandwidth() { ucx -t tag_bw -s 65536 -n 10000 | column 6; }
ucx_message_rate() { ucx -t tag_bw -s 8 -n 1000000 | column 8 | awk '{ print $1 / 1e6 }'; }
tcp_latency() {
  run --server qperf -- env -u LD_PRELOAD qperf '{server}' -t 1 -m 8 -uu tcp_lat |
    awk '$1 == "latency" { print $3 / 1000 }'
}

# dapltest_seconds IA MODE ARGUMENT...
dapltest_seconds() {
  seconds finished run --server "dapltest -T S -D $1" -- dapltest -T "$2" -s '{server}' -D "$1" "${@:3}"
}
# dapltest exits with 0 whatever happens.
finished() { "$@" | awk '/Total Time/ { done = 1 } /[Ee]rror/ { bad = 1 } END { exit bad || !done }'; }
dapltest_p() { dapltest_seconds "$1" P -i 20000 RW "$2" "$3"; }
dapltest_t() { dapltest_seconds "$1" T -i 20000 client SR 256 server SR 256; }
dtestcm_seconds() {
  seconds run --server "dtestcm -c 1000 -P $1" -- dtestcm -h '{server}' -c 1000 -P "$1"
}

# dat FIGURE EPS BYTES ROUNDS
dat() { run --server "dat_load pingpong ${*:2}" -- dat_load pingpong "${@:2}" '{server}' | figure "$1"; }

# sends_in_threads dat|verbs THREADS: millions in a second.
sends_in_threads() {
  local program=(verbs_load)
  [[ $1 == verbs ]] || program=(dat_load threads)
  run -- "${program[@]}" "$2" 500000 | figure sends_per_second | awk '{ print $1 / 1e6 }'
}

# instructions_for_send dat|verbs: at both ends. Two lengths of run cancel what else a run takes.
instructions_for_send() {
  local program=(verbs_load) sends counts=()
  [[ $1 == verbs ]] || program=(dat_load threads)
  for sends in 10000 60000; do
    run -- valgrind --quiet --tool=callgrind --callgrind-out-file="$WORK/counts" "${program[@]}" 1 $sends >/dev/null &&
      counts+=("$(figure summary: <"$WORK/counts")") || return
  done
  echo $(((counts[1] - counts[0]) / 50000))
}

# allreduce fabric|tcp WORDS ROUNDS: eight ranks of Open MPI on two cores, in us. Over TCP it has none
# of our libraries. It is told that it has too few cores, as it would see for itself on one host.
allreduce() {
  local mpirun=(taskset -c "0,1" mpirun.openmpi --allow-run-as-root -n 8 --bind-to none --mca mpi_yield_when_idle 1)
  [[ -e $WORK/allreduce ]] || mpicc.openmpi -O2 -o "$WORK/allreduce" benchmarks/allreduce.c
  if [[ $1 == fabric ]]; then
    run --nodes 8 -- "${mpirun[@]}" "$WORK/allreduce" "${@:2}"
  else
    timeout 600 "${mpirun[@]}" --oversubscribe --mca pml ob1 \
      --mca btl tcp,self --mca btl_tcp_if_include lo --mca oob_tcp_if_include lo "$WORK/allreduce" "${@:2}" </dev/null
  fi | figure allreduce_us
}

# mesh NODES
mesh() {
  # shellcheck disable=SC2016
  run --nodes "$1" -- bash -c \
    'for n in $(seq "$FABRIC_NODES"); do fabric-sim on "$n" -- dat_load mesh & done; wait'
}
mesh_mebibytes() { mesh "$1" | figure pss_kib | awk '{ print $1 / 1024 }'; }

# traced_seconds EVENTS: records that many completions, and draws their timeline.
traced_seconds() { seconds trace_and_report "$1"; }
trace_and_report() {
  with --out "$WORK/trace" -- dat one_way_us 1 8 $(($1 / 8)) && fabric-sim report "$WORK/trace"
}

# Some 35,000 packets are lost.
lossy_stream() {
  with --out "$WORK/lossy" --fault 'drop rate=2%' --time-scale 100 -- write_bandwidth 100000
}
replay_lossy_stream() { fabric-sim replay "$WORK/lossy" 2>/dev/null </dev/null; }

# The processor time that a server takes in a second of waiting for a client, in milliseconds.
idle_cost() {
  # shellcheck disable=SC2016
  run --server "echo \$\$ >'$WORK/pid'; exec dat_load pingpong 1 8 1" -- bash -c '
    used() { cat /proc/"$(<"$0/pid")"/task/*/schedstat | awk "{ ns += \$1 } END { printf \"%d\", ns }"; }
    sleep 0.2; before=$(used); sleep 1; echo $((($(used) - before) / 1000))e-3' "$WORK"
}

# Whether a cache line crosses between the cores within their shared cache, or has further to go.
placement() { bare_link latency | awk '{ print $1 < 0.18 ? "near" : "far" }'; }

one_core() { (taskset -pc 0 "$BASHPID" >/dev/null && "$@"); }

# demo_until EVENT RULE
demo_until() {
  local transfer=$FABRIC_BUILD/libexec/fabric-sim/transfer
  seconds run --fault "$2" --expect "$1" --until "$1" --server "$transfer" -- "$transfer" '{server}'
}
# dtest_until EVENT RULE
dtest_until() {
  seconds run --fault "$2" --expect "$1" --until "$1" --server 'dtest -P fabric' -- dtest -P fabric -h '{server}'
}
pings() { seconds run --server "rping -s -C $1" -- rping -c -C "$1" -a '{server}'; }

# It has findings, which give status 1.
finds() { "$@" 2>/dev/null || (($? == 1)); }
rping_sweep() { seconds finds fabric-sim sweep "$@" --server 'rping -s -C 2' -- rping -c -C 2 -a '{server}'; }
