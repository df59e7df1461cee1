# Each job only calls scripts, so that it can be repeated on any Debian or Ubuntu machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  sim:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - name: Let the tests make user namespaces, which AppArmor forbids
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test sim package count

  # The verdicts of the linters and the compiler bind under Debian 12's versions.
  lint:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 30
    env:
      FABRIC_STRICT: 1
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test lint
      - run: scripts/build -DFABRIC_TESTS=ON -DFABRIC_ASSERTIONS=ON -DFABRIC_WERROR=ON

  sanitizers:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [asan, tsan]
    steps:
      - uses: actions/checkout@v4
      - name: Keep random addresses within what the sanitizers' runtimes expect
        run: sudo sysctl vm.mmap_rnd_bits=28
      - run: scripts/test ${{ matrix.sanitizer }}

  # The runner's kernel has no Soft-RoCE, so this is in a guest.
  soft-roce:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - name: Let the guest use KVM
        run: test ! -e /dev/kvm || sudo chown "$USER" /dev/kvm
      - name: Let mmdebstrap make a user namespace, which AppArmor forbids
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test vm

  # As another repository would use it. This is all for Ubuntu 22.04, whose Bats is too old for the rest.
  action:
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-22.04, ubuntu-24.04, ubuntu-24.04-arm]
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
        with:
          backend: sim
      - run: fabric-sim demo
      - run: scripts/check-stock
