#!/usr/bin/env bats
# The DAT conformance suite on our provider, and the command that runs it.

export FABRIC_TEST_LIMIT=600
load ../lib/fabric

@test "both versions pass, none is skipped, and the coverage matrix has no gap" {
  run -0 fabric-sim conformance --out results
  [[ $output =~ "DAT 1.2: "([0-9]+)" of "([0-9]+)" passed"$'\n' ]]
  ((BASH_REMATCH[1] > 300))
  contains "$output" "Coverage matrix: "
  lacks "$output" skipped
  contains "$(<results/conformance.json)" '"coverage": "provoked"'
  run -0 jq -r '.matrix[] | select(.value | test("^DAT_(DTO_ERR_TRANSPORT|.*EVENT_UNREACHABLE)$")) |
    .origin' results/conformance.json
  equals "$output" $'link\nlink'
}

@test "a return that the catalogue does not list fails a run whose tests all pass" {
  mkdir prefix && cp -RL "$PREFIX"/{bin,share} prefix && ln -s "$PREFIX"/{lib,libexec} prefix
  run -0 as_user prefix/bin/fabric-sim conformance --filter Pz.IsHeldByAnLmr
  sed -i '/^dat_pz_free /s/ INVALID_STATE//' prefix/share/fabric-sim/dat-matrix.txt
  run -1 as_user prefix/bin/fabric-sim conformance --filter Pz.IsHeldByAnLmr
  contains "$output" "unlisted     dat_pz_free DAT_INVALID_STATE"
  contains "$output" "DAT 2.0: 1 of 1 passed"
}

@test "it passes with Soft-RoCE's quirks" {
  run -0 fabric-sim conformance --dat 2.0 --profile rxe
  lacks "$output" skipped
}

@test "it passes on the most unfriendly adapter" {
  run -0 fabric-sim conformance --dat 2.0 --profile strict
  lacks "$output" skipped
}

@test "another provider's failure is one result among the rest" {
  needs_dapl
  run -1 fabric-sim conformance --ia ofa --lenient --filter 'Pz.IsHeldByAn[LR]mr'
  contains "$output" "failed  DAT 2.0 Pz.IsHeldByAnRmr"
  contains "$output" "dat_rmr_create gave DAT_"
  contains "$output" "DAT 1.2: not run"
  contains "$output" "DAT 2.0: 1 of 2 passed, 1 failed"
}

@test "another provider is held to DAT alone on a required test, and may lack an optional feature" {
  needs_dapl
  # OFA's timeouts lack the error class, and it has no watermarks.
  run -0 fabric-sim conformance --ia ofa --tag required --filter 'Evds.AWait*'
  contains "$output" "  required: 4 of 4 passed"
  lacks "$output" our-choice
  run -0 fabric-sim conformance --ia ofa --filter SharedQueue.TheLowWatermarkMustFitTheQueue
  contains "$output" "the provider lacks dat_srq_set_lw"
  contains "$output" "  optional: 0 of 1 passed, 1 skipped"
  run -125 fabric-sim conformance --tag needed
  contains "$output" "required, optional or our-choice"
}

# provider_that STATEMENT: writes dat.conf, with the IA `bad`, whose library does that when opened.
provider_that() {
  echo "void dat_provider_init(void) { $1; }" |
    cc -shared -fPIC -include stdlib.h -include unistd.h -x c - -o libbad.so
  echo "bad u2.0 nonthreadsafe default \"$PWD/libbad.so\" bad.1.0 \"\" \"\"" >dat.conf
}

@test "a crash, a hang and a quiet exit are each a result, and none is a pass" {
  provider_that 'abort()'
  run -1 fabric-sim conformance --ia bad --dat-conf dat.conf --filter 'Pz.IsHeldByAn[LR]mr'
  contains "$output" "0 of 2 passed, 2 crashed"
  provider_that 'pause()'
  run -1 fabric-sim conformance --ia bad --dat-conf dat.conf --filter Pz.NamesItsIa --timeout 200ms
  contains "$output" "0 of 1 passed, 1 hung"
  provider_that '_exit(0)'
  run -1 fabric-sim conformance --ia bad --dat-conf dat.conf --filter Pz.NamesItsIa
  contains "$output" "0 of 1 passed, 1 failed"
}

@test "a run with nothing to test is an error, not a pass" {
  run -125 fabric-sim conformance --ia "no such'; IA"
  contains "$output" "dat.conf has no IA 'no such'; IA'"
  run -125 fabric-sim conformance --filter 'Nothing.*'
  contains "$output" "no test matches 'Nothing.*'"
  run -125 fabric-sim conformance --dat-conf missing.conf
  contains "$output" missing.conf
  echo 'gone u2.0 nonthreadsafe default libgone.so gone.1.0 "" ""' >dat.conf
  run -125 fabric-sim conformance --ia gone --dat-conf dat.conf
  contains "$output" 'libgone.so: cannot open shared object file'
  lacks "$output" ' passed'
}

@test "rules are refused, since they could forge results" {
  run -125 fabric-sim conformance --fault 'fail call=dat_pz_create'
  contains "$output" --fault
}
