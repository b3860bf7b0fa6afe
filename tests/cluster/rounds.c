/* rounds ROUNDS COUNT [PAUSE]: each round passes COUNT numbers along a ring, checks them, and does an allreduce.
 * After the first, rank 0 prints "ready" and the last rank stays outside MPI for PAUSE seconds. */
#include "../mpi/check.h"

#include <unistd.h>

static void ring_pass(int round, int count, int sent[], int got[])
{
    int before = (rank + size - 1) % size;

    for (int i = 0; i < count; i++)
        sent[i] = round ^ (i * size + rank);
    MPI_Sendrecv(sent, count, MPI_INT, (rank + 1) % size, 0, got, count, MPI_INT, before, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(got[i], round ^ (i * size + before));
}

int main(int count, char **arguments)
{
    int numbers[3] = {0}, sum;

    test_open(MPI_THREAD_SINGLE);
    for (int i = 1; i < count && i <= COUNT_OF(numbers); i++)
        numbers[i - 1] = (int)strtol(arguments[i], NULL, 10);

    int rounds = numbers[0], length = numbers[1], *buffer = malloc((2 * (size_t)length + 1) * sizeof *buffer);
    for (int round = 0; round < rounds; round++) {
        ring_pass(round, length, buffer, buffer + length);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        CHECK_EQUAL(sum, size * (size - 1) / 2);
        if (round == 0 && rank == 0)
            CHECK(puts("ready") >= 0 && !fflush(stdout));
        if (round == 0 && rank == size - 1)
            sleep((unsigned)numbers[2]);
    }
    free(buffer);
    MPI_Finalize();
    return 0;
}
