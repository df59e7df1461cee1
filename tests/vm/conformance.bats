#!/usr/bin/env bats
# The DAT conformance suite, for both versions, on kernel Soft-RoCE.

load ../lib/fabric

@test "the conformance suite passes on vm" {
  XDG_CACHE_HOME=$FABRIC_BUILD/tests/cache run -0 timeout 1400 \
    "$PREFIX/bin/fabric-sim" conformance --backend vm 3>&-
  # docs/conformance.md says which.
  for version in 1.2 2.0; do
    [[ $output =~ "DAT $version: "[0-9]+" of "[0-9]+" passed, 10 skipped" ]] || fail "$output"
  done
}
