#!/usr/bin/env bats
# `run --check`: the planted bugs of examples/bugs, what is allowed, and how findings are shown.
# shellcheck disable=SC2016  # jq's variables
# shellcheck disable=SC2030,SC2031  # each test is a subshell

load ../lib/fabric
load ../lib/check

setup_file() { fabric_setup_file && keep_runs_in_memory; }

@test "each planted bug is found at its lines, and its corrected twin is clean" {
  mapfile -t sources < <(grep -lE '^ \*   (error|risk): ' "$BUGS"/*.c)
  for source in "${sources[@]}"; do
    name=$(basename "$source" .c)
    finds_planted "$name"
    is_clean -- "${name}_corrected"
  done
  # Every kind has one.
  equals "$(grep -ohP '^ \*   (error|risk): \K\S+' "${sources[@]}" | sort -u)" \
    "$(grep -oP '^    \{"\K[a-z-]+' "$BUGS/../../fabric-sim/shared/trace/misuse.h" | sort)"
}

@test "the manual has a row for each kind" {
  while read -r kind; do
    contains "$(<"$BUGS/../../docs/check.md")" "| \`$kind\` |"
  done < <(grep -ohP '^ \*   (error|risk): \K\S+' "$BUGS"/*.c)
}

@test "without --check the bugs pass, and nothing is said of them" {
  run -0 fabric-sim run --result run.json -- reused_buffer
  lacks "$output" check
  equals "$(jq 'has("findings")' run.json)" false
}

@test "what the specification allows is no finding" {
  mapfile -t cases < <(permitted)
  ((${#cases[@]} >= 8))
  for case in "${cases[@]}"; do is_clean -- permitted "$case"; done
}

@test "bugs that the examples leave out are found too" {
  mapfile -t cases < <(forbidden)
  ((${#cases[@]} >= 8))
  for line in "${cases[@]}"; do
    read -r case wanted <<<"$line"
    run fabric-sim run --check --result run.json -- forbidden "$case"
    equals "$case: $(findings_in run.json)" "$case: $wanted"
    equals "$(jq .command_exit.status run.json)" 0
  done
}

@test "an optimised program's lines are right, whichever of them calls one helper" {
  cc -g -O2 -no-pie -fno-pic -o fast "$BUGS"/{early_free,pair}.c -libverbs
  finds_planted early_free -- ./fast
  run -122 fabric-sim run --check --result run.json -- forbidden second_caller
  equals "$(jq -r '.findings[0].places[0].stack[].function | select(endswith("_caller"))' run.json | xargs)" \
    'guilty_caller second_caller'
}

@test "a DAT program's finding has its own lines with OFA's provider too" {
  needs_dapl
  for name in dat_reused_buffer dat_unfenced_write; do
    finds_planted $name -- sh -c 'sed -n "s/^ofa /fabric /p" "$DAT_OVERRIDE" >ofa.conf &&
      DAT_OVERRIDE=ofa.conf exec "$0"' $name
  done
}

touched_at() { echo "$1.c:$(grep -n 'here: touched' "$BUGS/$1.c" | cut -d: -f1)"; }

@test "AddressSanitizer stops at the very instruction" {
  cc -g -fsanitize=address -I"$FABRIC_BUILD/include/daplrxe" -c "$BUGS"/{pair,dat_pair}.c
  build() {
    cc -g -fsanitize=address -I"$FABRIC_BUILD/include/daplrxe" "$@" ./*.o "$PREFIX/lib/libdat2.so.2" -libverbs
  }
  for name in early_peek dat_early_parsing; do
    build -o bug "$BUGS/$name.c"
    build -o mended -DCORRECTED "$BUGS/$name.c"
    run -1 fabric-sim run --check -- ./bug
    contains "$output" use-after-poison
    contains "$(grep -m1 ' #0 ' <<<"$output")" "$(touched_at $name)"
    ASAN_OPTIONS=detect_leaks=0 is_clean -- ./mended
  done
  build -o bug "$BUGS/early_free.c"
  ASAN_OPTIONS=detect_leaks=0 finds_planted early_free -- ./bug
}

@test "so does valgrind, which also sees the use of an undefined field" {
  VALGRIND_OPTS=--read-inline-info=no run -0 fabric-sim run --check -- valgrind -q forbidden for_valgrind
  seen=$(grep -A1 -E '== [A-Z]' <<<"$output" | grep -oP '== \K[A-Z]\w+ \w+|at 0x.*:\K\d+' | xargs)
  source=$BATS_TEST_DIRNAME/../programs/forbidden.c
  equals "$seen" "$(grep -noP 'here: \K\w+ \w+' "$source" | awk -F: '{ print $2, $1 }' | xargs)"
}

# on_stock FINDINGS TEXT SERVER CLIENT: the client prints the text, and those are all the findings.
on_stock() {
  run -0 fabric-sim run --check --result run.json --server "$3" -- sh -c "$4"
  contains "$output" "$2"
  equals "$4: $(findings_in run.json)" "$4: $1"
}
on_both() { on_stock "$1" "$2" "$3" "$3 ${4-} {server}"; }

@test "stock verbs programs have no false finding" {
  on_stock '' 'rdma-ping-9' 'rping -s -C 10 -V' 'rping -c -C 10 -V -v -a {server}'
  on_both '' custom 'rstream -C 10 -I 2 -S 65536 -T v' -s
  on_both 'risk: shared-buffer' '50 iters' 'ibv_rc_pingpong -g 1 -c -n 50 -e'
  on_both 'risk: shared-buffer' ' 1000 ' 'ib_send_bw -F -x 1 -n 1000 -s 64'
  for program in ib_write_bw ib_read_bw ib_write_lat; do on_both '' ' 20 ' "$program -F -x 1 -n 20"; done
}

@test "nor have libfabric and UCX, with their registration caches" {
  on_both '' '=5 ' 'fi_pingpong -p verbs -e rdm -I 5 -S 262144 -c'
  export UCX_TLS=rc_verbs,ud_verbs UCX_NET_DEVICES=rxe0:1
  program=ucx_perftest
  [[ $(ucx_perftest -h 2>&1) != *'MPI mode'* ]] || program+=' -P 0'
  on_both '' ' 40 ' "$program -t tag_bw -s 65536 -n 40 -w 10 -f"
}

@test "nor has Open MPI" {
  mpicc.openmpi -o allreduce "$BUGS/../mpi/allreduce.c"
  is_clean -- mpirun.openmpi -n 2 ./allreduce 10
  contains "$output" 'rank 1 on fabric-node2 has the sum'
  lacks "$output" 'carried nothing'
}

# The server of qperf 0.4.11 crashes after its results, so the status says nothing.
@test "nor has qperf, or a program on iWARP" {
  run fabric-sim run --check --result run.json --server qperf -- qperf '{server}' -cm1 -t 1 rc_bi_bw
  contains "$output" 'bw  ='
  equals "$(findings_in run.json)" 'risk: shared-buffer'
  is_clean --adapter iwarp --server 'rping -s -C 10 -V' -- rping -c -C 10 -V -a '{server}'
  is_clean --adapter iwarp --server 'rstream -C 10 -S 4096' -- rstream -C 10 -S 4096 -s '{server}'
}

@test "the DAT suite's transfers pass, with only the findings that they provoke" {
  run -0 fabric-sim run --check --result run.json -- "$PREFIX/libexec/fabric-sim/conformance-dat-2.0" \
    '--filter=@(Transfer*|Flags|Overflow|SharedQueue|Rmr*|Thread*).*'
  (($(grep -cP '^test\t.*\tpassed' <<<"$output") >= 30))
  equals "$(findings_in run.json)" 'risk: shared-buffer, risk: small-cq'
}

@test "nor has dapltest" {
  needs_dapl
  on_stock '' 'Total WQE' 'dapltest -T S -D fabric' 'dapltest -T T -s {server} -D fabric -i 20 -w 2 -V \
    client SR 1024 3 client RW 8192 2 server RR 8192 2 server SR 64 client SR 64'
}

@test "a finding is made once for its place, by however many processes" {
  run -122 fabric-sim run --check -- sh -c 'unfenced_send; fabric-sim on 2 -- unfenced_send; exit 3'
  equals "$(grep -c 'error: unfenced-read' <<<"$output")" 1
  contains "$output" 'to mend it: wait for the read'
  contains "$output" '--check found 1 error and no risks'
  contains "$output" 'the command exited with status 3 '
}

@test "suppressions leave out the findings that they name, and no others" {
  printf '%s\r\n' '# known' 'unfenced-read:unfenced_send.c' 'small-cq:^main$' >known
  run -0 fabric-sim run --check --suppressions known -- unfenced_send
  contains "$output" 'no errors and no risks, besides 1 suppressed'
  run -122 fabric-sim run --check --suppressions known -- deep_reads

  echo 'unfenced-red:main' >typo
  run -125 fabric-sim run --check --suppressions typo -- touch started
  contains "$output" "--suppressions: typo:1: unknown kind 'unfenced-red'; did you mean 'unfenced-read'?"
  [[ ! -e started ]]
}

@test "a scenario can ask for --check" {
  fabric-sim run --check --save saved.toml -- deep_reads
  contains "$(<saved.toml)" 'check = true'
  run -122 fabric-sim run --scenario saved.toml
  sed -i 's/= true/= "yes"/' saved.toml
  run -125 fabric-sim run --scenario saved.toml
  contains "$output" 'check: expected true or false'
}

@test "the page and JUnit have each finding, and only an error is a failure" {
  run -122 fabric-sim run --check --out out -- sh -c 'deep_reads; relaxed_flag'
  fabric-sim report out --html page.html --junit junit.xml
  contains "$(<page.html)" 'read-depth at deep_reads.c:'
  contains "$(<page.html)" 'placement-order at relaxed_flag.c:'
  of() { xmllint --xpath "string(//testcase[starts-with(@name, '$1')]/$2)" junit.xml; }
  contains "$(of read-depth failure)" 'main at deep_reads.c:'
  equals "$(of placement-order failure)" ''
  contains "$(of placement-order system-out)" 'main at relaxed_flag.c:'
}
