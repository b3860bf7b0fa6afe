/*
 * In a job too large for every rank to push a middling message, a receiver's active peers still may, and no more of
 * them than its budget holds. The small budget makes twelve ranks such a job.
 *
 * run: 12 GODWIT_UNEXPECTED_LIMIT=250000
 */
#include "counters.h"
#include "p2p.h"

enum { ROOT, BYTES = 100000, GRANTS = 2, DATA_TAG = 1, TURN_TAG, ROUNDS_TO_SETTLE = 4 };

static char data[BYTES];

/* The root asks each of the ranks from `first` to before `end` for a message, and receives none until all are sent.
 * Returns how many were pushed. */
static int round_run(int first, int end)
{
    int pushed = 0, all;

    if (rank == ROOT) {
        for (int peer = first; peer < end; peer++) {
            MPI_Send(NULL, 0, MPI_BYTE, peer, TURN_TAG, WORLD);
            MPI_Recv(NULL, 0, MPI_BYTE, peer, TURN_TAG, WORLD, MPI_STATUS_IGNORE);
        }
        for (int peer = first; peer < end; peer++) {
            MPI_Recv(data, BYTES, MPI_BYTE, peer, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK(data[0] == peer && data[BYTES - 1] == peer);
        }
    } else if (rank >= first && rank < end) {
        MPI_Request request;

        memset(data, rank, BYTES);
        MPI_Recv(NULL, 0, MPI_BYTE, ROOT, TURN_TAG, WORLD, MPI_STATUS_IGNORE);

        struct counter payload = counter_start("payload_bytes_sent");

        MPI_Isend(data, BYTES, MPI_BYTE, ROOT, DATA_TAG, WORLD, &request);
        pushed = counter_end(payload) > 0;
        MPI_Send(NULL, 0, MPI_BYTE, ROOT, TURN_TAG, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(&pushed, &all, 1, MPI_INT, MPI_SUM, WORLD);
    return all;
}

/* A grant that is recalled is back once its holder has answered anything. */
static void recalls_finish(void)
{
    for (int peer = 1; peer < size; peer++) {
        if (rank == ROOT)
            MPI_Send(NULL, 0, MPI_BYTE, peer, TURN_TAG, WORLD);
        if (rank == ROOT || rank == peer)
            MPI_Recv(NULL, 0, MPI_BYTE, rank == ROOT ? peer : ROOT, TURN_TAG, WORLD, MPI_STATUS_IGNORE);
        if (rank == peer)
            MPI_Send(NULL, 0, MPI_BYTE, ROOT, TURN_TAG, WORLD);
    }
}

static void test_incast(int most_pushed)
{
    for (int round = 0; round < 3; round++)
        CHECK(round_run(1, size) <= most_pushed);
}

static void test_active_peers(int first)
{
    for (int round = 0; round < ROUNDS_TO_SETTLE; round++) {
        round_run(first, first + GRANTS);
        recalls_finish();
    }
    CHECK_EQUAL(round_run(first, first + GRANTS), GRANTS);
}

/* The root's peers are all active in turn, and each then keeps what it was granted for as long as it may. */
static void test_every_peer_asks(void)
{
    for (int peer = 1; peer < size; peer++)
        for (int round = 0; round < ROUNDS_TO_SETTLE; round++)
            round_run(peer, peer + 1);
    test_incast(GRANTS);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_incast(0);
    test_active_peers(1);
    test_active_peers(4);
    test_every_peer_asks();
    return MPI_Finalize();
}
