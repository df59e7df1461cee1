# For the suites that need kernel Soft-RoCE: `load ../lib/guest`. A boot takes seconds, so each file
# of tests shares one guest, and sends it commands. They run there as root.

load ../lib/fabric

# One cache for all the suites, and not the user's own.
export XDG_CACHE_HOME=$FABRIC_BUILD/tests/cache

# Two emulated processors spin on each other whenever the host is busy. These programs all block.
export FABRIC_VM_CPUS=1

# What the guest does: runs each script that it is told of, and answers with the exit status.
serve_scripts() {
  local script
  unset DAT_OVERRIDE "${!FABRIC_ADDR@}" FABRIC_{RUN,NODE,NODES,DEVICE}
  while read -r script; do
    # shellcheck source=/dev/null
    (source "$script") </dev/null >"$script.out" 2>"$script.err"
    echo $? "$script"
  done
}

start_guest() {
  mkfifo "$SUITE_DIR"/{scripts,statuses}
  # The pipes are opened before the fork: one that nobody holds forgets what is written to it.
  {
    "$PREFIX/bin/fabric-sim" run --backend vm --nodes 1 --timeout 20m -- \
      env -u LD_PRELOAD bash -c "$(declare -f serve_scripts); serve_scripts" <&0 &
  } <>"$SUITE_DIR/scripts" 1<>"$SUITE_DIR/statuses" 2>"$SUITE_DIR/guest.log" 3>&-
  export GUEST=$!
  cd "$SUITE_DIR" && in_guest true
}

stop_guest() {
  kill "$GUEST"
  wait "$GUEST" || true
}

setup_file() { fabric_setup_file && start_guest; }
teardown_file() {
  stop_guest
  fabric_teardown_file
}

# in_guest COMMAND...: in this directory. COMMAND may be a function, if it calls no other of ours.
in_guest() {
  local script status answered='' words=("$@")
  script=$(mktemp "$SUITE_DIR/script.XXXXXX")
  if [[ $1 != fabric-sim && $(type -t "$1") == function ]]; then
    words=(bash -euc "$(declare -f "$1"); \"\$@\"" - "$@")
  fi
  echo "cd ${PWD@Q} && exec timeout -k 10 ${FABRIC_TEST_LIMIT@Q} ${words[*]@Q}" >"$script"
  echo "$script" 1<>"$SUITE_DIR/scripts"
  until [[ $answered == "$script" ]]; do
    kill -0 "$GUEST" || fail "the guest has ended:" "$(<"$SUITE_DIR/guest.log")" || return
    read -r -t 5 status answered <>"$SUITE_DIR/statuses" || true
  done
  cat "$script.out"
  cat "$script.err" >&2
  return "$status"
}

# on_rxe OPTION... -- COMMAND...
on_rxe() { in_guest fabric-sim run --backend rxe "$@"; }

# counted SUMMARY NODE: how many packets the node's qdiscs counted, and how many they dropped.
counted() {
  [[ $1 =~ ([0-9]+)\ packets\ from\ node\ $2\ \(([0-9]+)\ dropped ]] || fail "no count in: $1" || return
  echo "${BASH_REMATCH[1]} ${BASH_REMATCH[2]}"
}

# dropped SUMMARY: by the qdiscs of all the nodes together.
dropped() { grep -oE '\([0-9]+ dropped\)' <<<"$1" | awk -F'[( ]' '{ n += $2 } END { print n }'; }
