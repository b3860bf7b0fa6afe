/* 100,000 communicators alive at once, each small and with traffic of its own.
 * run: 2 */
#include "check.h"
#include "heap.h"

enum { ALIVE = 100000, STEP = 97, BYTES_EACH = 512 };

static MPI_Comm comms[ALIVE];
static MPI_Request sends[ALIVE];
static int numbers[ALIVE];

int main(void)
{
    test_open(MPI_THREAD_SINGLE);

    long before = allocated_in_small_blocks();

    for (int i = 0; i < ALIVE; i++)
        MPI_Comm_dup(i ? comms[i / 2] : WORLD, &comms[i]);
    MPI_Barrier(WORLD);
    CHECK(allocated_in_small_blocks() - before < (long)ALIVE * BYTES_EACH);

    /* Received in the opposite order, so only its communicator tells one message from another. */
    for (int i = 0; i < ALIVE; i += STEP) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, (rank + 1) % size, 0, comms[i], &sends[i]);
    }
    for (int i = (ALIVE - 1) / STEP * STEP; i >= 0; i -= STEP) {
        int number;

        MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
    for (int i = 0; i < ALIVE; i++)
        MPI_Comm_free(&comms[i]);
    return MPI_Finalize();
}
