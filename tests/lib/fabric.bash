# Shared by the bats suites: `load ../lib/fabric`.
#
# The tests drive the command as an ordinary user would. When root runs them, `fabric-sim` and
# `as_user` drop to nobody, who may be unable to read the checkout: so each file of tests gets a
# copy of the build's products, and each test a scratch directory of that user's to work in.
#
# A suite with its own setup_file, setup or teardown_file calls the fabric_ one from it.

bats_require_minimum_version 1.5.0

: "${FABRIC_BUILD:=$BATS_TEST_DIRNAME/../../build}"

# Seconds for any one command. It ends hangs, and is no claim about speed.
: "${FABRIC_TEST_LIMIT:=120}"

AS_USER=()
if ((EUID == 0)); then
  AS_USER=(setpriv --reuid=65534 --regid=65534 --clear-groups)
fi

# Sets PREFIX, which has bin/, lib/, libexec/, share/ and tests/bin/; and TRANSFER, the demo's DAT
# program: a server, or with an address the client that sends it 100 messages of 4 KiB.
fabric_setup_file() {
  SUITE_DIR=$(mktemp -d /tmp/fabric-test.XXXXXX)
  chmod 755 "$SUITE_DIR"
  PREFIX=$(realpath "$FABRIC_BUILD")
  if ! "${AS_USER[@]}" test -x "$PREFIX/bin/fabric-sim"; then
    copy_products "$SUITE_DIR/prefix"
    PREFIX=$SUITE_DIR/prefix
  fi
  export TRANSFER=$PREFIX/libexec/fabric-sim/transfer
  export SUITE_DIR PREFIX PATH="$PREFIX/bin:$PREFIX/tests/bin:$PATH"
}

fabric_teardown_file() { rm -rf "$SUITE_DIR"; }

# For a suite of hundreds of runs: a third of a short run's work is to make and remove its files.
keep_runs_in_memory() { [[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm; }

# Enters a new directory, which is also HOME.
fabric_setup() {
  HOME=$(mktemp -d "$SUITE_DIR/XXXXXX")
  ((EUID != 0)) || chown 65534:65534 "$HOME"
  cd "$HOME" || return
}

setup_file() { fabric_setup_file; }
teardown_file() { fabric_teardown_file; }
setup() { fabric_setup; }

copy_products() {
  local part
  mkdir -p "$1"
  for part in bin lib libexec share tests/bin; do
    [[ ! -e $FABRIC_BUILD/$part ]] || (cd "$FABRIC_BUILD" && cp -R --parents "$part" "$1")
  done
  chmod -R a+rX "$1"
}

# Descriptor 3 is bats's own, and bats waits for whoever holds it.
as_user() { timeout -k 10 "$FABRIC_TEST_LIMIT" "${AS_USER[@]}" "$@" 3>&-; }

fabric-sim() { as_user "$PREFIX/bin/fabric-sim" "$@"; }

# Starts fabric-sim in the background. $! is the command itself, so a test can signal it.
start_fabric_sim() { "${AS_USER[@]}" "$PREFIX/bin/fabric-sim" "$@" 3>&- & }

fail() {
  printf '%s\n' "$@" >&2
  return 1
}

# contains TEXT PART, lacks TEXT PART
contains() { [[ $1 == *"$2"* ]] || fail "missing: $2" "in: $1"; }
lacks() { [[ $1 != *"$2"* ]] || fail "unwanted: $2" "in: $1"; }

# equals ACTUAL WANTED
equals() { [[ $1 == "$2" ]] || fail "wanted: $2" "actual: $1"; }

# eventually COMMAND...: repeats it until it succeeds.
eventually() {
  local deadline=$((SECONDS + FABRIC_TEST_LIMIT))
  until "$@"; do
    ((SECONDS < deadline)) || fail "never true: $*" || return
    sleep 0.02
  done
}

# Skips a test of OFA's programs, provider, registry or headers on a system that lacks them.
# needs_dapl [PACKAGE]: by default the programs' package, which brings the libraries.
needs_dapl() {
  local package=${1:-dapl2-utils}
  case $package in
    dapl2-utils) command -v dapltest >/dev/null ;;
    libdapl-dev) [[ -e /usr/include/dat2/udat.h ]] ;;
  esac || skip "not compared with OFA's DAT: $package is not installed"
}

transfer_passed() { contains "$1" 'all 100 messages arrived, in order and intact'; }

# dapltest exits with 0 whatever happens, but prints its statistics only after a whole test.
dapltest_passed() {
  contains "$1" 'Total WQE'
  if grep -iE 'error|fail|mismatch' <<<"$1"; then fail "dapltest complained"; fi
}

# records DIR TEXT...: the lines of the trace in DIR that have every one of the texts. Those that
# only explain an error, and so name it again, are left out unless a text asks for them.
records() {
  local lines text
  lines=$(<"$1/trace.jsonl")
  [[ ${*:2} =~ cause|clue ]] || lines=$(grep -vE '"kind":"(cause|clue)"' <<<"$lines")
  for text in "${@:2}"; do lines=$(grep -F -- "$text" <<<"$lines") || return 0; done
  printf '%s\n' "$lines"
}

count_records() { records "$@" | wc -l; }
