#!/usr/bin/env bats
# A plain mpirun puts a rank on each node, and all that they exchange crosses the fabric.
# shellcheck disable=SC2016  # the run's shells expand these

load ../lib/fabric

setup_file() {
  fabric_setup_file
  for mpi in openmpi mpich; do
    "mpicc.$mpi" -O1 -o "$SUITE_DIR/$mpi" "$BATS_TEST_DIRNAME/../../examples/mpi/allreduce.c"
  done
}

# crosses_fabric MPIRUN...
crosses_fabric() {
  run -0 --separate-stderr fabric-sim run --nodes 4 -- sh -ec '"$@"; fabric-sim stat counters >counters' sh "$@"
  equals "$(sort <<<"$output")" "$(for rank in 0 1 2 3; do echo "rank $rank on fabric-node$((rank + 1)) has the sum"; done)"
  # No allreduce of 1 MiB among four can do with less than 6 MiB, and these do with that. The third
  # and fifth columns are the bytes sent and received.
  equals "$(awk 'NR > 1 && $3 >= 2 ^ 20 && $5 >= 2 ^ 20 { print $1 }' counters | xargs)" '1 2 3 4'
  (($(awk '{ sum += $5 } END { print sum }' counters) >= 6 << 20))
}

# The program has more rounds ahead than it could finish. UCX aborts at the error, and the status
# depends on whether it gets that far before it is stopped.
breaks_at_partition() {
  run fabric-sim run --out out --nodes 4 --time-scale 100 --fault 'partition node=3 after=500' \
    --until RETRY_EXC_ERR -- "$@" 1000000
  contains "$output" 'RETRY_EXC_ERR was seen'
}

@test "Open MPI over UCX" {
  crosses_fabric mpirun.openmpi -n 4 "$SUITE_DIR/openmpi"
  breaks_at_partition mpirun.openmpi -n 4 "$SUITE_DIR/openmpi"
}

@test "Open MPI over libfabric" {
  crosses_fabric mpirun.openmpi -n 4 --mca pml cm --mca mtl ofi "$SUITE_DIR/openmpi"
  breaks_at_partition mpirun.openmpi -n 4 --mca pml cm --mca mtl ofi "$SUITE_DIR/openmpi"
}

@test "MPICH" {
  crosses_fabric mpirun.mpich -n 4 "$SUITE_DIR/mpich"
  breaks_at_partition mpirun.mpich -n 4 "$SUITE_DIR/mpich"
  run -0 fabric-sim report out
  for rank in 0 1 2 3; do grep -E "node $((rank + 1)) +mpich rank $rank +opens the device" <<<"$output"; done
}

@test "a wrapper can still place the ranks, and the user's own settings win" {
  export UCX_TLS=rc_verbs,ud_verbs,self UCX_NET_DEVICES=rxe0:1
  # Open MPI 5 does not let the daemons of other hosts use lo.
  [[ $(mpirun.openmpi --version) != *') 4.'* ]] || export OMPI_MCA_oob_tcp_if_include=lo
  crosses_fabric mpirun.openmpi -n 4 --oversubscribe \
    --mca pml ucx --mca btl self --mca pml_ucx_tls any --mca pml_ucx_devices any \
    sh -c 'exec fabric-sim on $((OMPI_COMM_WORLD_RANK + 1)) -- "$0"' "$SUITE_DIR/openmpi"
  OMPI_MCA_pml=cm run -0 fabric-sim run --quiet -- sh -c '
    echo $OMPI_MCA_pml; OMPI_MCA_pml=ob1 ssh fabric-node2 printenv OMPI_MCA_pml'
  equals "$output" $'cm\nob1'
}

@test "more ranks than nodes are spread evenly, and none is bound to a core" {
  for mpirun in mpirun.openmpi mpirun.mpich; do
    run -0 --separate-stderr fabric-sim run --quiet -- $mpirun -n 6 sh -c 'echo $(hostname) $FABRIC_NODE $(nproc)'
    equals "$(sort <<<"$output" | uniq -c | xargs)" "3 fabric-node1 1 $(nproc) 3 fabric-node2 2 $(nproc)"
  done
}
