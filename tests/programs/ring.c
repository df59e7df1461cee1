/* An MPI program: a megabyte goes once round the ranks, each adding its number to every word. */
#include <mpi.h>
#include <stdio.h>

enum { kWords = 1 << 18 };
static int words[kWords];

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);

  if (rank != 0) MPI_Recv(words, kWords, MPI_INT, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  for (int i = 0; i < kWords; ++i) words[i] += rank;
  MPI_Send(words, kWords, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    MPI_Recv(words, kWords, MPI_INT, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    long sum = 0;
    for (int i = 0; i < kWords; ++i) sum += words[i];
    printf("%d ranks, sum %ld\n", size, sum);
  }
  return MPI_Finalize();
}
