#!/usr/bin/env bats
# What a stranger gets: an installed tree, the Debian packages, and a project of their own on top.

load ../lib/fabric

CHECKOUT=$BATS_TEST_DIRNAME/../..

# Both trees are used from somewhere else than they were made for, with spaces in the path.
setup_file() {
  fabric_setup_file
  export MOVED="$SUITE_DIR/my tools" PACKAGES=$SUITE_DIR/packages
  cmake --install "$FABRIC_BUILD" --prefix "$SUITE_DIR/first prefix" >/dev/null
  mv "$SUITE_DIR/first prefix" "$MOVED"
  cpack --config "$FABRIC_BUILD/CPackConfig.cmake" -B "$PACKAGES" >/dev/null
  chmod -R a+rX "$SUITE_DIR"
}

@test "an installed tree that was moved runs the demo" {
  run -0 as_user "$MOVED/bin/fabric-sim" demo
  contains "$output" DAT_CONNECTION_EVENT_BROKEN
}

@test "nothing installed depends on the build tree" {
  while IFS= read -rd '' file; do
    lacks "$(readelf -d "$file" 2>/dev/null | grep -E 'R(UN)?PATH')" '[/'
  done < <(find "$MOVED" -type f -print0)
  run -1 grep -rIl "$(realpath "$FABRIC_BUILD")" "$MOVED"
}

@test "a missing part is named" {
  for part in lib/fabric-sim/libfabric-sim-{device,inject}.so lib/libdaplrxe.so.2; do
    rm -rf broken
    cp -Rl "$MOVED" broken
    rm "broken/$part"
    run -125 as_user broken/bin/fabric-sim run -- true
    contains "$output" "$part is missing"
  done
}

@test "the provider's package has nothing of the test tools, which depend on it" {
  provider=$(dpkg-deb -c "$PACKAGES"/libdaplrxe_*.deb)
  contains "$provider" usr/lib/libdaplrxe.so.2
  contains "$provider" usr/lib/libdat.so.1
  lacks "$provider" fabric-sim
  contains "$(dpkg-deb -f "$PACKAGES"/libdaplrxe_*.deb Depends)" libibverbs1
  contains "$(dpkg-deb -f "$PACKAGES"/fabric-sim_*.deb Depends)" libdaplrxe
  lacks "$(dpkg-deb -f "$PACKAGES"/libdaplrxe_*.deb Description)" fault
  run -0 fabric-sim --version
  equals "$output" "fabric-sim $(dpkg-deb -f "$PACKAGES"/fabric-sim_*.deb Version)"
}

@test "the example project builds against the packages, and passes" {
  for package in "$PACKAGES"/*.deb; do dpkg-deb -x "$package" root; done
  cp -R "$CHECKOUT/examples/project" .
  as_user cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$PWD/root/usr"
  as_user cmake --build build
  run -0 as_user ctest --test-dir build --output-on-failure
  contains "$output" '0 tests failed out of 2'
}

@test "a C program builds with pkg-config" {
  flags=$(PKG_CONFIG_PATH="$MOVED/lib/pkgconfig" pkg-config --cflags --libs fabric-sim dat)
  cat >program.c <<'END'
#include <dat/udat.h>
#include <fabric-sim/api.h>
int main(void) {
  DAT_EVD_HANDLE errors = DAT_HANDLE_NULL;
  DAT_IA_HANDLE ia;
  if (dat_ia_open("fabric", 8, &errors, &ia) != DAT_SUCCESS) return 1;
  return dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS || fabric_sim_node() != 1;
}
END
  xargs cc -o program program.c <<<"$flags"
  run -0 as_user "$MOVED/bin/fabric-sim" run -- ./program
}

@test "the manual pages format without a warning" {
  run -0 groff -man -ww -z "$MOVED"/share/man/man*/*
  equals "$output" ''
  run -0 groff -man -Tascii -P-cbou "$MOVED/share/man/man1/fabric-sim.1"
  contains "$output" '--time-scale F'
}

@test "bash completes subcommands, flags, choices and the command" {
  # shellcheck source=/dev/null
  source "$MOVED/share/bash-completion/completions/fabric-sim"
  complete_line() {
    read -ra COMP_WORDS <<<"$1"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    _fabric_sim
    echo "${COMPREPLY[*]}"
  }
  equals "$(complete_line 'fabric-sim dem')" demo
  equals "$(complete_line 'fabric-sim run --seed 1 --time')" '--time-scale --timeout'
  equals "$(complete_line 'fabric-sim run --backend v')" vm
  equals "$(complete_line 'fabric-sim fault rem')" remove
  contains "$(complete_line 'fabric-sim run -- ibv_devi')" ibv_devinfo
  equals "$(complete_line 'fabric-sim run -- ls --time')" ''
}
