/*
 * Over TCP, a long message goes ahead of its receive if its sender has a long receive posted, or if the last one like
 * it found its receiver outside MPI; and only then.
 *
 * run: 2 GODWIT_TRANSPORT=tcp +threads
 */
#include "outside.h"
#include "p2p.h"

enum { SENDER, RECEIVER };
enum { DATA_TAG, BACK_TAG, SIGNAL_TAG };
enum { PUSHED_MOST = 1 << 20, INVITATIONS = 15 };

static bool is_tcp(void)
{
    const char *transport = getenv("GODWIT_TRANSPORT");

    return transport && !strcmp(transport, "tcp");
}

/* The receiver posts its receive only when it has heard what became of the send. */
static void test_send(int bytes, int back_bytes, enum shape shape, bool goes_ahead)
{
    struct region in = region_empty(shape, rank == SENDER ? back_bytes : bytes);

    if (rank == SENDER) {
        struct region out = region_filled(DENSE, bytes, DATA_TAG);
        MPI_Request requests[2];

        MPI_Irecv(DATA(in), RECEIVER, BACK_TAG, WORLD, &requests[0]);
        MPI_Isend(DATA(out), RECEIVER, DATA_TAG, WORLD, &requests[1]);
        MPI_Ssend(NULL, 0, MPI_BYTE, RECEIVER, SIGNAL_TAG, WORLD);
        CHECK_EQUAL(request_finished(requests[1]), goes_ahead && is_tcp());
        MPI_Barrier(WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_AND_FREE(in, BACK_TAG, back_bytes);
        region_free(&out);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, SENDER, SIGNAL_TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Recv(DATA(in), SENDER, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_AND_FREE(in, DATA_TAG, bytes);
        message_send(WORLD, SENDER, BACK_TAG, back_bytes);
    }
}

/* A dialogue comes first, which takes the socket out of the set that the progress thread watches. */
static void send_to_absent_receiver(void)
{
    struct region in = region_empty(DENSE, PUSHED_MOST);
    MPI_Request request;

    for (int i = 0; i < 1000; i++)
        MPI_Barrier(WORLD);
    if (rank == SENDER) {
        pipe_await(RECEIVER);
        message_send(WORLD, RECEIVER, DATA_TAG, PUSHED_MOST);
        pipe_tell(RECEIVER);
        region_free(&in);
    } else {
        MPI_Irecv(DATA(in), SENDER, DATA_TAG, WORLD, &request);
        pipe_tell(SENDER);
        pipe_await(SENDER);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_AND_FREE(in, DATA_TAG, PUSHED_MOST);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    test_send(PUSHED_MOST, PUSHED_MOST, DENSE, true);
    test_send(PUSHED_MOST / 2, 2 * PUSHED_MOST, STRIDED, true);
    test_send(PUSHED_MOST, SHORT, DENSE, false);
    test_send(PUSHED_MOST + 1, PUSHED_MOST, DENSE, false);
    send_to_absent_receiver();
    for (int i = 0; i <= INVITATIONS + 1; i++)
        test_send(PUSHED_MOST, SHORT, DENSE, i < INVITATIONS);
    check_nothing_arrived();
    return MPI_Finalize();
}
