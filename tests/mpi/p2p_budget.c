/*
 * Programs that count on buffering for more than the budget for unexpected messages still finish.
 *
 * run: 2
 * run: 3 GODWIT_UNEXPECTED_LIMIT=65536
 * run: 2 GODWIT_UNEXPECTED_LIMIT=0 GODWIT_PROGRESS=manual
 */
#include "p2p.h"

enum { DATA_TAG, LAST_TAG };

static int next, previous, past_budget;

static void send_all(int peer, int count, int bytes)
{
    for (int i = 0; i < count; i++)
        message_send(WORLD, peer, DATA_TAG + 2 * (i % 100), bytes);
}

static void expect_all(int peer, int count, int bytes)
{
    for (int i = 0; i < count; i++)
        message_expect(WORLD, peer, DATA_TAG + 2 * (i % 100), bytes);
}

static void test_send_first(int next_rank, int previous_rank, int bytes)
{
    int count = past_budget / (bytes + 160) + 1;

    send_all(next_rank, count, bytes);
    expect_all(previous_rank, count, bytes);
}

static void test_collective_between(void)
{
    int count = past_budget / 4000;

    if (rank == 0)
        send_all(1, count, 4000);
    MPI_Barrier(WORLD);
    if (rank == 1)
        expect_all(0, count, 4000);
}

static void test_polling_for_last(void)
{
    int count = past_budget / 4000;

    if (rank == 0) {
        send_all(1, count, 4000);
        message_send(WORLD, 1, LAST_TAG, 8);
    } else if (rank == 1) {
        POLL(MPI_Iprobe(0, LAST_TAG, WORLD, &flag, MPI_STATUS_IGNORE));
        message_expect(WORLD, 0, LAST_TAG, 8);
        expect_all(0, count, 4000);
    }
}

/* Messages that a probe has taken out of the queue hold their senders up just the same. */
static void test_probing_all_first(void)
{
    enum { INTS = 1000 };
    int count = past_budget / (int)sizeof(int[INTS]), data[INTS] = {0};
    MPI_Message *messages = calloc((size_t)count, sizeof(MPI_Message));

    for (int i = 0; i < count; i++) {
        data[INTS - 1] = i;
        if (rank == 0)
            MPI_Send(data, INTS, MPI_INT, 1, DATA_TAG, WORLD);
        else if (rank == 1)
            MPI_Mprobe(0, DATA_TAG, WORLD, &messages[i], MPI_STATUS_IGNORE);
    }
    for (int i = 0; rank == 1 && i < count; i++) {
        MPI_Mrecv(data, INTS, MPI_INT, &messages[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(data[INTS - 1], i);
    }
    free(messages);
}

/* Admitting more must not complete a send that promises a matching receive. */
static void test_synchronous_stays_open(void)
{
    int count = past_budget / 4000, done;
    MPI_Request request;

    MPI_Barrier(WORLD);
    if (rank == 0) {
        send_all(1, count, 4000);
        MPI_Issend(&count, 1, MPI_INT, 1, LAST_TAG, WORLD, &request);
        send_all(1, count, 4000);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
    }
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        expect_all(0, count, 4000);
        expect_all(0, count, 4000);
        MPI_Recv(&done, 1, MPI_INT, 0, LAST_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(done, count);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    past_budget = getenv("GODWIT_UNEXPECTED_LIMIT") ? 1 << 20 : 20 << 20;

    test_send_first(next, previous, 8);
    test_send_first(next, previous, 12000);
    test_send_first(rank, rank, 1000);
    test_collective_between();
    test_polling_for_last();
    test_probing_all_first();
    test_synchronous_stays_open();
    check_nothing_arrived();
    return MPI_Finalize();
}
