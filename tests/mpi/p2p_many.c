/*
 * No operation looks through all the requests that are under way. With this many, one that did would never finish.
 *
 * run: 2
 */
#include "p2p.h"

enum { MANY = SANITIZED ? 30000 : 400000, IDLE_TAG = 0, BUSY_TAG };

static MPI_Request requests[MANY];

static void test_cancels_in_any_order(void)
{
    static MPI_Status statuses[MANY];
    static char data[1];

    for (int i = 0; rank == 0 && i < MANY; i++)
        MPI_Issend(data, 1, MPI_CHAR, 1, i, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        /* The stride is a prime. */
        for (int64_t i = 0; i < MANY; i++)
            MPI_Cancel(&requests[i * 104729 % MANY]);
        MPI_Waitall(MANY, requests, statuses);
        for (int i = 0; i < MANY; i++)
            CHECK(status_cancelled(&statuses[i]));
    }
    MPI_Barrier(WORLD);
}

/* Other requests finish one by one, while a wait for any of many goes on. */
static void test_wait_beside_traffic(void)
{
    enum { BUSY = MANY / 8 };
    static MPI_Request busy[BUSY];
    int index;

    if (rank == 0) {
        MPI_Barrier(WORLD);
        for (int i = 0; i < BUSY; i++)
            MPI_Ssend(NULL, 0, MPI_BYTE, 1, BUSY_TAG, WORLD);
        MPI_Send(NULL, 0, MPI_BYTE, 1, MANY, WORLD);
        return;
    }
    for (int i = 0; i < BUSY; i++)
        MPI_Irecv(NULL, 0, MPI_BYTE, 0, BUSY_TAG, WORLD, &busy[i]);
    for (int i = 0; i < MANY; i++)
        MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, i == MANY / 2 ? MANY : IDLE_TAG, WORLD, &requests[i]);
    MPI_Barrier(WORLD);
    MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQUAL(index, MANY / 2);
    MPI_Waitall(BUSY, busy, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MANY; i++)
        if (i != index) {
            MPI_Cancel(&requests[i]);
            MPI_Request_free(&requests[i]);
        }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_cancels_in_any_order();
    test_wait_beside_traffic();
    check_nothing_arrived();
    return MPI_Finalize();
}
