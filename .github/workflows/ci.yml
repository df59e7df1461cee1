# Each job only calls a script, so that it can be repeated on any Debian or Ubuntu machine.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  sim:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test sim package lint

  sanitizers:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        sanitizer: [asan, tsan]
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test ${{ matrix.sanitizer }}

  # The runner's kernel has no Soft-RoCE, so this is in a guest.
  soft-roce:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - name: Let the guest use KVM
        run: test ! -e /dev/kvm || sudo chown "$USER" /dev/kvm
      - run: scripts/test vm

  # As another repository would use it.
  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
        with:
          backend: sim
      - run: fabric-sim demo
