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
  contains "$provider" usr/lib/libdat2.so.2
  lacks "$provider" fabric-sim
  contains "$(dpkg-deb -f "$PACKAGES"/libdaplrxe_*.deb Depends)" libibverbs1
  contains "$(dpkg-deb -f "$PACKAGES"/fabric-sim_*.deb Depends)" libdaplrxe
  lacks "$(dpkg-deb -f "$PACKAGES"/libdaplrxe_*.deb Description)" fault
  run -0 fabric-sim --version
  equals "$output" "fabric-sim $(dpkg-deb -f "$PACKAGES"/fabric-sim_*.deb Version)"
}

# files PACKAGE.deb...
files() { for package; do dpkg-deb --fsys-tarfile "$package" | tar -t | sed -n 's|^\.\(.*[^/]\)$|\1|p'; done; }

@test "the packages neither need a dapl package nor have a file where one does" {
  for package in "$PACKAGES"/*.deb; do
    run -1 grep -E 'libdapl(2|-dev)|libdat2|dapl2-' <(dpkg-deb -f "$package" Depends Conflicts Breaks Replaces)
  done
  ours=$(files "$PACKAGES"/*.deb)
  contains "$ours" /usr/include/daplrxe/dat2/udat.h
  run -1 grep -E '^/usr/include/dat2/|^/usr/lib/[^/]*-linux-[^/]*/|^/etc/' <<<"$ours"
  needs_dapl libdapl-dev
  run -1 grep -Fx "$ours" <(dpkg-query --listfiles libdapl-dev libdapl2)
}

# uses_ours PREFIX HEADERS_READ: ./program was made from that tree, and runs on it, in a run or not.
uses_ours() {
  equals "$(grep -F /dat2/ <<<"$2" | xargs -d '\n' dirname | xargs -d '\n' realpath | sort -u)" \
    "$1/include/daplrxe/dat2"
  equals "$(realpath "$(ldd program | sed -n 's/.*libdat2.so.2 => \(.*\) (.*/\1/p')")" \
    "$(realpath "$1/lib/libdat2.so.2")"
  run -0 as_user "$1/bin/fabric-sim" run --out out -- ./program
  equals "$(records out '"leak"')" ''
}

@test "a DAT 2.0 program builds with pkg-config, as strict C and as C++" {
  flags=$(PKG_CONFIG_PATH="$MOVED/lib/pkgconfig" pkg-config --cflags --libs dat2)
  cp "$BATS_TEST_DIRNAME/dat2/program.c" .
  strict=(-Wall -Wextra -pedantic -Werror)
  xargs c++ "${strict[@]}" -o program -x c++ program.c <<<"$flags"
  xargs cc "${strict[@]}" -std=c99 -H -o program program.c <<<"$flags" 2>headers
  uses_ours "$MOVED" "$(sed -n 's/^\.\.* //p' headers)"
  # Rules reach the calls that only our registry exports.
  run -1 as_user "$MOVED/bin/fabric-sim" run --fault 'fail call=dat_cno_fd_create' -- ./program
  contains "$output" 'dat_cno_fd_create(ia, &fd, &cno) gave DAT_INSUFFICIENT_RESOURCES'
}

@test "a DAT 2.0 program builds with CMake, against the packages" {
  for package in "$PACKAGES"/*.deb; do dpkg-deb -x "$package" root; done
  cp -R "$BATS_TEST_DIRNAME/dat2" source
  as_user cmake -S source -B build -G Ninja -DCMAKE_PREFIX_PATH="$PWD/root/usr"
  as_user cmake --build build
  cp build/program .
  uses_ours "$PWD/root/usr" "$(as_user ninja -C build -t deps | sed -n 's/^  *//p')"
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
