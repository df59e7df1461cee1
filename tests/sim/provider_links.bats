#!/usr/bin/env bats
# The provider must run unchanged on real adapters, so it may know nothing of fabric-sim.

load ../lib/fabric

@test "it needs only rdma-core, its registry and the language's own libraries" {
  local allowed='libibverbs|librdmacm|libstdc\+\+|libgcc_s|libm|libc|ld-linux[^.]*|lib(a|ub|t)san'
  for pair in 1:libdat 2:libdat2; do
    needed=$(objdump -p "$PREFIX/lib/libdaplrxe.so.${pair%:*}" | awk '$1 == "NEEDED" { print $2 }')
    contains "$needed" libibverbs.so.1
    equals "$(grep -vE "^($allowed)\.so" <<<"$needed" | cut -d. -f1)" "${pair#*:}"
  done
}

@test "it has no symbol of ours, and reads none of our variables" {
  for library in "$PREFIX"/lib/libdaplrxe.so.{1,2}; do
    symbols=$(nm --demangle "$library")
    contains "$symbols" daplrxe::
    lacks "$symbols" fabric
    lacks "$(strings "$library")" FABRIC_
  done
}
