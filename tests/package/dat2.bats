#!/usr/bin/env bats
# Our DAT 2.0 headers and registry against OFA's. tests/abi/dat2/describe lists the facts of either,
# and ofa.facts is what it printed for Debian 12's libdapl-dev 2.1.10.

load ../lib/fabric

ABI=$BATS_TEST_DIRNAME/../abi/dat2
HEADERS=$FABRIC_BUILD/include/daplrxe
export LC_ALL=C

setup() {
  [[ $(getconf LONG_BIT) == 64 ]] || skip "OFA's interface was recorded for 64-bit processors"
  fabric_setup
}

# lacking FACTS INCLUDE LIBRARY: those of OFA's facts that do not hold, once its slips are mended.
lacking() {
  "$ABI/describe" "$2" "$3" >found || return
  { grep -vFxf <(sed -n 's/^- //p' "$ABI/mended.facts") "$1" && sed -n 's/^+ //p' "$ABI/mended.facts"; } |
    sort | comm -23 - found
}

@test "ours has every constant, type, member, function, macro and export that was recorded of OFA's" {
  run -0 lacking "$ABI/ofa.facts" "$HEADERS" "$PREFIX/lib/libdat2.so.2"
  equals "$output" ''
}

@test "that record is what this system's libdapl-dev has" {
  needs_dapl libdapl-dev
  "$ABI/describe" /usr/include "$(dpkg-query --listfiles libdapl2 | grep '/libdat2\.so\.2$')" >theirs
  diff "$ABI/ofa.facts" theirs
}

@test "a change of any kind is noticed" {
  cp -R "$HEADERS/dat2" .
  rm dat2/dat.h
  sed -i 's/DAT_HA_DOWN_TO_1 = 0x8101/DAT_HA_DOWN_TO_1 = 0x8111/; s/extension_data\[8\]/extension_data[9]/' dat2/dat_event.h
  sed -i 's/int domain;/int was_domain;/; s/int type;/int domain;/; s/was_domain/type/' dat2/dat_platform_specific.h
  sed -i 's/dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_COUNT/dat_srq_set_lw(DAT_SRQ_HANDLE srq, DAT_VLEN/' dat2/dat_endpoint.h
  sed -i 's/(DAT_UINT64)(addend)/(DAT_UINT32)(addend)/' dat2/dat_ib_extensions.h
  run -0 lacking "$ABI/ofa.facts" . "$PREFIX/lib/libdat.so.1"
  for fact in 'header dat.h' 'constant DAT_HA_DOWN_TO_1 ' 'type DAT_EVENT ' 'member dat_comm.domain ' \
    'function dat_srq_set_lw ' 'macro dat_ib_post_fetch_and_add()' 'export dat_ia_openv@@DAT_2.0' soname; do
    contains "$output" "$fact"
  done
}

@test "each header compiles alone, as C and as C++, in both versions" {
  for header in "$HEADERS"/dat2/*.h "$FABRIC_BUILD"/include/dat/*.h; do
    cc -fsyntax-only -std=c99 -Wall -Wextra -Werror -include "$header" -x c /dev/null
    c++ -fsyntax-only -std=c++11 -Wall -Wextra -Werror -include "$header" -x c++ /dev/null
  done
}
