/* An MPI program: the ranks add up a megabyte each, as many times as the argument says. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { kWords = 1 << 18 };
static int words[kWords], sums[kWords];

int main(int argc, char** argv) {
  int rank, size, length;
  char host[MPI_MAX_PROCESSOR_NAME];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Get_processor_name(host, &length);

  for (int i = 0; i < kWords; ++i) words[i] = i + rank;
  for (int round = argc > 1 ? atoi(argv[1]) : 1; round > 0; --round) {
    MPI_Allreduce(words, sums, kWords, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < kWords; ++i) {
      if (sums[i] != size * i + size * (size - 1) / 2) MPI_Abort(MPI_COMM_WORLD, 1);
    }
  }
  printf("rank %d on %s has the sum\n", rank, host);
  return MPI_Finalize();
}
