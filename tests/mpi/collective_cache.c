/*
 * The schedules that blocking collectives keep hold at most 8 MiB, counting the datatypes that they keep alive.
 *
 * run: 2
 */
#include "heap.h"
#include "p2p.h"

enum { MOST_BLOCKS = 200000, ALLOWED = 9 << 20 };

/* The large type is only a part of the one that the call is given. */
static void broadcast_with_new_type(int blocks, int step, MPI_Comm comm)
{
    static int lengths[MOST_BLOCKS], places[MOST_BLOCKS], data[4 * MOST_BLOCKS];
    MPI_Datatype irregular, whole;

    for (int i = 0; i < blocks; i++) {
        lengths[i] = 1 + i * 7 % 11 % 3;
        places[i] = 4 * i;
    }
    data[places[blocks - 1]] = rank ? -1 : step;
    MPI_Type_indexed(blocks, lengths, places, MPI_INT, &irregular);
    MPI_Type_dup(irregular, &whole);
    MPI_Type_free(&irregular);
    MPI_Type_commit(&whole);
    MPI_Bcast(data, 1, whole, 0, comm);
    MPI_Type_free(&whole);
    CHECK_EQUAL(data[places[blocks - 1]], step);
}

int main(void)
{
    enum { COMMS = 8 };
    MPI_Comm comms[COMMS];

    test_open(MPI_THREAD_SINGLE);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_dup(WORLD, &comms[i]);

    /* A transport may set up its buffers on first use. */
    broadcast_with_new_type(MOST_BLOCKS, 0, WORLD);

    long before = allocated();

    for (int step = 0; step < 64; step++)
        broadcast_with_new_type(step % 16 ? MOST_BLOCKS / 16 : MOST_BLOCKS, step, comms[step % COMMS]);
    /* A sanitizer has its own allocator. */
    CHECK(SANITIZED || allocated() < before + ALLOWED);
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    return MPI_Finalize();
}
