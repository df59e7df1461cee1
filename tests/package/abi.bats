#!/usr/bin/env bats
# The libraries that programs link or load export what tests/abi/ lists, with the same versions.
# A change there is a change of ABI: add symbols under a new version, and remove none.

load ../lib/fabric

exports() { nm -D --defined-only --with-symbol-versions "$1" | awk '$2 != "A" { print $3 }' | LC_ALL=C sort; }

@test "each library exports exactly its list" {
  for library in "$PREFIX"/lib/*.so.[0-9]; do
    diff -u "$BATS_TEST_DIRNAME/../abi/${library##*/}.txt" <(exports "$library")
    contains "$(readelf -d "$library")" "soname: [${library##*/}]"
  done
  for list in "$BATS_TEST_DIRNAME"/../abi/*.txt; do
    [[ -e $PREFIX/lib/$(basename "$list" .txt) ]]
  done
}

@test "no C++ symbol of a preload can take the place of a program's own" {
  for library in "$PREFIX"/lib/fabric-sim/libfabric-sim-{device,inject}.so; do
    symbols=$(exports "$library")
    [[ -n $symbols ]]
    run -1 grep ^_Z <<<"$symbols"
  done
}
