# shellcheck shell=bash
# Runs the DAT suite on an instrumented provider. The fabric beneath it is the ordinary build's, which
# saves compiling everything again; the presets can still build all of it instrumented, by hand.

source scripts/lib/pinned.sh

# conformance_with PRESET [VARIABLE=VALUE...]
conformance_with() {
  local build=build/$1
  local tree=$build/tree
  local werror=OFF
  ! warnings_bind || werror=ON
  cmake --preset "$1" --log-level=WARNING -DFABRIC_WERROR="$werror" >/dev/null
  cmake --build --preset "$1" --target dat dat2 daplrxe1 daplrxe2
  rm -rf "$tree"
  mkdir "$tree"
  cp -R build/{bin,lib,libexec,share} "$tree"
  cp -P --remove-destination "$build"/lib/lib{dat,dat2,daplrxe}.so* "$tree/lib"
  find "$build" -name '*.gcda' -delete
  env "${@:2}" "$tree/bin/fabric-sim" conformance
  # The topics in which the provider has code for iWARP alone.
  env "${@:2}" "$tree/bin/fabric-sim" conformance --adapter 'iwarp peer_to_peer=yes' --dat 2.0 \
    --filter '@(Connect|Edge|Extension|Transfer|Transitions).*'
}

sanitize() {
  # The runtimes guess the size of a thread's dynamic TLS block from its address, at times wrongly.
  local options=intercept_tls_get_addr=0
  conformance_with "$1" "LD_PRELOAD=$(c++ -print-file-name="lib$1.so")" ASAN_OPTIONS=$options \
    TSAN_OPTIONS=$options:halt_on_error=1:atexit_sleep_ms=0
}
