/*
 * Of the receives that match a message, the one posted first gets it, whether or not it names the source.
 *
 * run: 1
 * run: 2
 */
#include "p2p.h"

enum { WANTED = 5, OTHER = 7, RECEIVES = 4 };

static int values[RECEIVES];
static MPI_Request requests[RECEIVES];

static void post(int at, int source, int tag)
{
    values[at] = -1;
    MPI_Irecv(&values[at], 1, MPI_INT, source, tag, WORLD, &requests[at]);
}

static void send_value(int value, int tag)
{
    MPI_Send(&value, 1, MPI_INT, next_rank(), tag, WORLD);
}

static void expect(int at, int value)
{
    MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    CHECK_EQUAL(values[at], value);
}

static void test_order(void)
{
    for (int at = 0; at < RECEIVES; at++)
        post(at, at % 2 ? previous_rank() : MPI_ANY_SOURCE, WANTED);
    MPI_Barrier(WORLD);
    for (int at = 0; at < RECEIVES; at++)
        send_value(at, WANTED);
    for (int at = 0; at < RECEIVES; at++)
        expect(at, at);
}

/* The first receive stays posted while the later ones are served, cancelled and probed past. */
static void test_behind_a_wildcard(void)
{
    MPI_Status status;

    post(0, MPI_ANY_SOURCE, WANTED);
    post(1, previous_rank(), MPI_ANY_TAG);
    post(2, previous_rank(), MPI_ANY_TAG);
    post(3, previous_rank(), OTHER);
    MPI_Cancel(&requests[2]);
    MPI_Wait(&requests[2], &status);
    CHECK(status_cancelled(&status));
    MPI_Barrier(WORLD);
    send_value(1, OTHER);
    send_value(3, OTHER);
    send_value(2, OTHER + 1);
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    CHECK_EQUAL(status.MPI_TAG, OTHER + 1);
    expect(1, 1);
    expect(3, 3);
    post(2, previous_rank(), MPI_ANY_TAG);
    expect(2, 2);
    MPI_Barrier(WORLD);
    send_value(0, WANTED);
    expect(0, 0);
}

/* MPI_Finalize drops unwanted messages, but not those of freed receives. */
static void leave_freed_receives(void)
{
    for (int at = 0; at < 2; at++) {
        post(at, at ? previous_rank() : MPI_ANY_SOURCE, WANTED);
        MPI_Request_free(&requests[at]);
    }
    MPI_Barrier(WORLD);
    for (int at = 0; at < 2; at++)
        MPI_Ssend(&at, 1, MPI_INT, next_rank(), WANTED, WORLD);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_order();
    MPI_Barrier(WORLD);
    test_behind_a_wildcard();
    MPI_Barrier(WORLD);
    leave_freed_receives();
    MPI_Finalize();
    CHECK(values[0] == 0 && values[1] == 1);
    return 0;
}
