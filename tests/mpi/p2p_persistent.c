/*
 * Persistent requests: each start reads the buffer afresh, and a receive keeps its wildcards.
 *
 * abis: all
 * run: 1
 * run: 3
 */
#include "p2p.h"

static void test_restarts(enum mode mode, int bytes)
{
    struct region out = region_empty((mode + rank) % SHAPES, bytes), in = region_empty(mode % SHAPES, bytes);
    MPI_Request requests[2], made[2];
    MPI_Status statuses[2];

    MPI_Recv_init_c(DATA(in), previous_rank(), 3, WORLD, &requests[0]);
    send_calls[mode].persistent(DATA(out), next_rank(), 3, WORLD, &requests[1]);
    memcpy(made, requests, sizeof made);
    region_free_type(&out);
    region_free_type(&in);
    check_nothing_arrived();
    for (int start = 1; start <= 4; start++) {
        region_fill(&out, start * size + rank, bytes);
        if (mode == READY) {
            MPI_Start(&requests[0]);
            MPI_Barrier(WORLD);
            MPI_Start(&requests[1]);
        } else {
            MPI_Startall(2, requests);
        }
        MPI_Waitall(2, requests, spoiled(statuses, 2));
        CHECK(requests[0] == made[0] && requests[1] == made[1]);
        CHECK_STATUS(statuses[0], previous_rank(), 3, bytes);
        CHECK(region_holds(&in, start * size + previous_rank(), bytes));
        MPI_Wait(&requests[0], spoiled(statuses, 1));
        CHECK_EMPTY(statuses[0]);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    region_free(&out);
    region_free(&in);
}

/* One receive takes, in turn, messages of every length with different sources and tags. */
static void test_wildcards_survive(void)
{
    struct region in = region_empty(STRIDED, LONG);
    MPI_Request request;
    MPI_Status status;

    MPI_Recv_init(DATA(in), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    for (int tag = 0; tag < 3 * COUNT_OF(typical_lengths); tag++) {
        int bytes = typical_lengths[(3 * tag) % COUNT_OF(typical_lengths)];

        region_fill(&in, 0, 0);
        MPI_Start(&request);
        message_send(WORLD, (rank + tag) % size, tag, bytes);
        MPI_Wait(&request, spoiled(&status, 1));
        CHECK_STATUS(status, (rank + size - tag % size) % size, tag, bytes);
        CHECK(region_holds(&in, tag, bytes));
        MPI_Barrier(WORLD);
    }
    MPI_Request_free(&request);
    region_free(&in);
}

/* Order follows the starts, not the making. */
static void test_order_of_starts(void)
{
    int out[] = {10, 11}, in[] = {0, 0};
    MPI_Request requests[4];

    for (int i = 0; i < 2; i++) {
        MPI_Send_init(&out[i], 1, MPI_INT, next_rank(), 0, WORLD, &requests[i]);
        MPI_Recv_init(&in[i], 1, MPI_INT, previous_rank(), 0, WORLD, &requests[2 + i]);
    }
    for (int i = 0; i < 4; i++)
        MPI_Start(&requests[i < 2 ? 1 - i : i]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(in[0] == 11 && in[1] == 10);
    for (int i = 0; i < 4; i++)
        MPI_Request_free(&requests[i]);
}

static void test_nobody_and_never_started(void)
{
    int value = 1;
    MPI_Request request;
    MPI_Status status;

    MPI_Recv_init(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
    for (int start = 0; start < 2; start++) {
        MPI_Start(&request);
        MPI_Wait(&request, spoiled(&status, 1));
        CHECK_FROM_NOBODY(status);
    }
    MPI_Request_free(&request);
    MPI_Ssend_init(&value, 1, MPI_INT, next_rank(), 0, WORLD, &request);
    MPI_Startall(0, &request);
    MPI_Request_free(&request);
    CHECK_EQUAL(value, 1);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (enum mode mode = 0; mode < MODES; mode++)
        for (int i = 0; i < COUNT_OF(typical_lengths); i++)
            test_restarts(mode, typical_lengths[i]);
    check_nothing_arrived();
    test_wildcards_survive();
    test_order_of_starts();
    test_nobody_and_never_started();
    check_nothing_arrived();
    return MPI_Finalize();
}
