/*
 * Particles scatter over a detector, and the ranks add up where they land.
 *
 *     mpicc -O2 uneven.c -o uneven && mpiexec -n 2 ./uneven [PARTICLES [STEPS]]
 *
 * The source of the particles moves: in each step one rank has PARTICLES of them to follow, and the others a tenth as
 * many. A step's tallies are summed by MPI_Iallreduce during the next step, so a rank with little to do can go ahead to
 * its own heavy step. That works only if the sum advances while the busy rank is outside MPI. If it does not, every
 * step takes as long as a heavy one.
 *
 * Each rank also keeps a checksum of its own particles, against which the sums are checked at the end.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { CELLS = 1 << 16, COLLISIONS = 100 };

static uint64_t scramble(uint64_t bits)
{
    bits = (bits ^ bits >> 31) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 29;
}

/* What a particle that lands there adds to a checksum. */
static uint64_t weight(int step, uint32_t cell)
{
    return scramble((uint64_t)step * CELLS + cell + 1);
}

/* Fills the tally, and returns its checksum. */
static uint64_t follow_particles(int step, long particles, uint64_t *random, uint32_t *tally)
{
    uint64_t checksum = 0;

    for (uint32_t cell = 0; cell < CELLS; cell++)
        tally[cell] = 0;
    for (long particle = 0; particle < particles; particle++) {
        uint32_t cell = 0;

        for (int collision = 0; collision < COLLISIONS; collision++) {
            *random = scramble(*random + 1);
            cell = (cell + (uint32_t)(*random >> 52)) % CELLS;
        }
        tally[cell]++;
        checksum += weight(step, cell);
    }
    return checksum;
}

static uint64_t checksum_of(int step, const uint32_t *tally)
{
    uint64_t checksum = 0;

    for (uint32_t cell = 0; cell < CELLS; cell++)
        checksum += tally[cell] * weight(step, cell);
    return checksum;
}

/* True if the sums that this rank was given hold every rank's particles. */
static int simulate(int rank, int size, long particles, long steps)
{
    static uint32_t tallies[2][CELLS], sum[CELLS];
    uint64_t random = scramble((uint64_t)rank + 1), followed = 0, summed = 0;
    MPI_Request summing = MPI_REQUEST_NULL;

    for (int step = 0; step <= steps; step++) {
        uint32_t *tally = tallies[step % 2];

        if (step < steps)
            followed += follow_particles(step, step % size == rank ? particles : particles / 10, &random, tally);
        MPI_Wait(&summing, MPI_STATUS_IGNORE);
        if (step > 0)
            summed += checksum_of(step - 1, sum);
        if (step < steps)
            MPI_Iallreduce(tally, sum, CELLS, MPI_UINT32_T, MPI_SUM, MPI_COMM_WORLD, &summing);
    }
    MPI_Allreduce(MPI_IN_PLACE, &followed, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return summed == followed;
}

int main(int argc, char **argv)
{
    long counts[] = {50000, 100}; /* particles and steps */
    int rank, size, usable = argc <= 3;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int i = 0; usable && i + 1 < argc; i++) {
        char *end;

        counts[i] = strtol(argv[i + 1], &end, 10);
        usable = !*end && counts[i] > 0 && counts[i] <= 100000000;
    }
    if (!usable) {
        if (rank == 0)
            fprintf(stderr, "usage: uneven [PARTICLES [STEPS]], each from 1 to 100 million\n");
        MPI_Finalize();
        return 2;
    }

    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    int correct = simulate(rank, size, counts[0], counts[1]);
    MPI_Allreduce(MPI_IN_PLACE, &correct, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    if (rank == 0)
        printf("uneven: %ld particles, %ld steps, %d ranks, %.3f s: %s\n", counts[0], counts[1], size,
               MPI_Wtime() - start, correct ? "correct" : "WRONG");
    MPI_Finalize();
    return !correct;
}
