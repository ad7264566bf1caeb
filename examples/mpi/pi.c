/* Sums 4 / (1 + x^2) over [0, 1], each process taking every size-th strip. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv) {
	const long strips = 1000000000;
	int rank, size;
	double mine = 0, pi;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	for (long i = rank; i < strips; i += size) {
		double x = (i + 0.5) / strips;
		mine += 4 / (1 + x * x) / strips;
	}
	MPI_Reduce(&mine, &pi, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
	if (rank == 0)
		printf("pi is %.8f, by %d processes\n", pi, size);
	return MPI_Finalize();
}
