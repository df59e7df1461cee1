#!/usr/bin/env bats
# rdma-core's own Python tests, which Debian ships among the documentation of python3-pyverbs.
# shellcheck disable=SC2016  # the inner shell expands these

load ../lib/fabric

SHIPPED=usr/share/doc/rdma-core/tests

setup_file() {
  fabric_setup_file
  cd "$SUITE_DIR" || return
  if [[ -e /$SHIPPED/run_tests.py ]]; then
    cp -R "/$SHIPPED" .
  else  # Slim images install no documentation.
    apt-get -qq download python3-pyverbs
    dpkg-deb --extract python3-pyverbs_*.deb package
    mv "package/$SHIPPED" .
  fi
  gunzip tests/*.gz
  export RUN_TESTS=$SUITE_DIR/tests/run_tests.py
}

# The tests' own verdicts, which go to standard error.
passed() { grep -cE '(^| \.\.\. )ok$' <<<"$output"; }
reasons_to_skip() { grep -oP "skipped '\K.*" <<<"$output"; }

@test "all that pass on Soft-RoCE pass, and so does atomic write" {
  run -0 fabric-sim run -- /usr/bin/python3 "$RUN_TESTS" -v \
    test_{addr,atomic,cq,cq_events,cqex,device,fork,mr,pd,qp,qpex,relaxed_ordering,shared_pd}
  (($(passed) >= 87))
  grep -E '^test_qp_ex_rc_atomic_write .* ok$' <<<"$output"
  # Only for what rdma-core's rxe driver cannot do, and for flush, whose access flag is 256.
  run -1 grep -viE 'dmabuf|/dev/dri|Raw Packet|RAW QP|XRC|Device memory|Importing|Rereg|access flags 258' \
    < <(reasons_to_skip)
}

# They ask `ip` for the address of the device's interface.
@test "the rdmacm tests pass" {
  PATH=$PATH:/usr/sbin run -0 fabric-sim run -- /usr/bin/python3 "$RUN_TESTS" -v test_rdmacm
  (($(passed) >= 10))
  equals "$(reasons_to_skip)" ''
}

@test "one of them passes on a real interface too" {
  as_user unshare --map-root-user --net true || skip 'this machine lets no user make a network namespace'
  run -0 as_user unshare --map-root-user --net sh -ec '
    PATH=$PATH:/usr/sbin:/sbin
    ip link add near up type veth peer name far
    ip link set far up
    ip link set lo up
    ip address add 192.0.2.1/24 dev near
    FABRIC_INTERFACE=near fabric-sim run -- /usr/bin/python3 "$RUN_TESTS" -v -k rdmacm_sync_traffic'
  equals "$(passed)" 1
}
