#!/usr/bin/env bats
# The guest as its user meets it: an ordinary user, who starts with nothing cached.
# shellcheck disable=SC2016,SC2154  # the guest's shell expands these; bats sets $stderr

load ../lib/fabric

setup_file() {
  fabric_setup_file
  export XDG_CACHE_HOME="$SUITE_DIR/a cache" FABRIC_TEST_LIMIT=400 FABRIC_VM_CPUS=1
  mkdir -m 777 "$XDG_CACHE_HOME"
}

# Of a run with TMPDIR=$PWD. QEMU's arguments name the run's directory.
nothing_left() { [[ -z $(compgen -G "$PWD/fabric-run-*") ]] && ! pgrep -f "$PWD/fabric-ru[n]-"; }

@test "what the guest cannot do is refused before anything is downloaded" {
  run -125 fabric-sim run --backend vm --fault 'drop packet=4' -- true
  contains "$output" 'the vm back end cannot do drop with packet='
  run -125 fabric-sim run --backend vm --fault=delay\ by={1..7}ms -- true
  contains "$output" 'at most 6 delay'
  run -125 fabric-sim run --backend vm --pcap capture -- true
  contains "$output" '--pcap is for --backend sim'
  run -125 fabric-sim run --backend vm --nodes 65 -- true
  contains "$output" 'room for 64'
  run -125 fabric-sim run --backend vm --device mlx5_0 -- true
  contains "$output" '--device is for --backend hca'
  FABRIC_VM_KERNEL=../elsewhere run -125 fabric-sim run --backend vm -- true
  contains "$output" 'FABRIC_VM_KERNEL must name a package'
  FABRIC_VM_MEMORY=2G run -125 fabric-sim run --backend vm -- true
  contains "$output" "FABRIC_VM_MEMORY must be a number from 256"
  equals "$(ls "$XDG_CACHE_HOME")" ''
}

@test "doctor gives the cause and the fix of each back end that does not work" {
  qemu='qemu-system-x86'
  [[ $(uname -m) != aarch64 ]] || qemu='qemu-system-arm'
  run -0 fabric-sim doctor
  contains "$output" 'sim: works'
  contains "$output" $'making network interfaces needs root\n    fix: sudo fabric-sim run'
  contains "$output" 'vm: should work; the first run downloads'
  run -1 as_user env PATH=/nowhere "$PREFIX/bin/fabric-sim" doctor --backend vm
  contains "$output" "qemu-system-$(uname -m) is not installed"$'\n'"    fix: sudo apt-get install $qemu"
  run -125 fabric-sim run --backend rxe -- true
  contains "$output" 'making network interfaces needs root'
}

@test "a kernel package that does not exist is named, and leaves no guest" {
  FABRIC_VM_KERNEL=linux-image-of-no-kind run -125 fabric-sim run --backend vm -- true
  contains "$output" 'apt knows no kernel package linux-image-of-no-kind'
  equals "$(find "$XDG_CACHE_HOME/fabric-sim" -mindepth 1 -type d)" ''
}

@test "the first run prepares the guest, which has the user's world and no network card" {
  place="$PWD/it's a, place"
  as_user mkdir "$place"
  cd "$place"
  head -c 300000 /dev/urandom >noise
  status=0
  TMPDIR=$place WORDS=$'two\nlines $x' fabric-sim run --backend vm --out 'the out' -- sh -c '
    printf "%s|" "$(pwd)" "$WORDS" "$@" >seen
    cat /sys/bus/pci/devices/*/class >classes
    ls /sys/class/net >interfaces
    touch /usr/made-in-the-guest 2>refusal
    echo complaint >&2
    cat - noise
    exit 42' - '' 'a "b"' <noise >output 2>errors || status=$?

  equals "$status" 42
  cat noise noise | cmp - output
  equals "$(<seen)" "$place|"$'two\nlines $x||a "b"|'
  contains "$(<errors)" '[1/3] downloading linux-image-'
  contains "$(<errors)" $'\ncomplaint\n'
  contains "$(<refusal)" 'Read-only file system'
  equals "$(xargs <interfaces)" 'fs0n1 fs0n2 lo'
  # The 9p shares are of class 0x0002. A network card would be of 0x0200.
  contains "$(<classes)" 0x0002
  lacks "$(<classes)" 0x02
  equals "$(count_records 'the out' '"kind":"exit"' '"value":42')" 1
}

@test "another terminal changes the rules in the guest, and a signal ends it all" {
  TMPDIR=$PWD start_fabric_sim run --backend vm -- sh -c 'echo up; exec sleep 1000' >output 2>errors
  command=$!
  eventually grep -q up output
  lacks "$(<errors)" downloading
  live=$(echo "$PWD"/fabric-run-*)

  run -0 fabric-sim fault add --run "$live" 'delay by=7ms from=2'
  run -0 fabric-sim fault list --run "$live"
  contains "$output" 'delay by=7ms from=2'
  run -125 fabric-sim fault add --run "$live" 'drop conn=1'
  contains "$output" 'cannot do drop with conn='

  run -1 nothing_left
  kill -KILL "$command"
  eventually nothing_left
}

@test "the guest reads a terminal and outlives its reader; if it dies, that is our error" {
  cat >job <<'END'
read -r line
yes
echo "$line $?" >seen
echo c >/proc/sysrq-trigger
END
  # script(1) gives the command a terminal, and types our input there.
  run -125 as_user env SHELL=/bin/bash script --quiet --return /dev/null --command \
    'set -o pipefail; fabric-sim run --backend vm -- sh job | head -n 1' <<<typed
  equals "$(<seen)" 'typed 141'
  contains "$output" 'the guest ended or hung before the run was over'
  contains "$output" 'Kernel panic - not syncing: sysrq triggered crash'
}
