/* usage: mpirun allreduce WORDS ROUNDS
 *
 * Prints the mean time of an MPI_Allreduce. The first quarter of the rounds are not timed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if (argc != 3) MPI_Abort(MPI_COMM_WORLD, 2);
  const int count = atoi(argv[1]);
  const int rounds = atoi(argv[2]);
  const int untimed = rounds / 4;
  int* words = calloc(count, sizeof(int));
  int* sums = calloc(count, sizeof(int));

  double start = 0;
  for (int round = 0; round < rounds; ++round) {
    if (round == untimed) start = MPI_Wtime();
    words[count - 1] = round;
    MPI_Allreduce(words, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sums[count - 1] != ranks * round) MPI_Abort(MPI_COMM_WORLD, 1);
  }
  if (rank == 0) printf("allreduce_us %g\n", (MPI_Wtime() - start) * 1e6 / (rounds - untimed));
  free(words);
  free(sums);
  return MPI_Finalize();
}
