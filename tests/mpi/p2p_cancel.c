/*
 * Either the cancellation succeeds or the communication does, never both, and the status says which.
 *
 * abis: all
 * run: 1
 * run: 2
 * run: 2 GODWIT_PROGRESS=manual
 * run: 2 GODWIT_SINGLE_COPY=off GODWIT_UNEXPECTED_LIMIT=4096
 */
#include "p2p.h"

static bool cancel(MPI_Request *request)
{
    MPI_Status status;

    MPI_Cancel(request);
    MPI_Wait(request, spoiled(&status, 1));
    return status_cancelled(&status);
}

/* The queue is deep enough to be hashed. Those that remain keep their order. */
static void test_receives(int source, bool any_tag)
{
    enum { POSTED = 90 };
    MPI_Request requests[POSTED];
    int values[POSTED];

    for (int i = 0; i < POSTED; i++) {
        values[i] = -1;
        MPI_Irecv(&values[i], 1, MPI_INT, source, any_tag ? MPI_ANY_TAG : i % 4, WORLD, &requests[i]);
    }
    for (int i = 0; i < POSTED; i += 3)
        CHECK(cancel(&requests[i]) && requests[i] == MPI_REQUEST_NULL);
    MPI_Barrier(WORLD);
    for (int i = 0; i < POSTED; i++)
        if (i % 3)
            MPI_Send(&i, 1, MPI_INT, next_rank(), i % 4, WORLD);
    MPI_Waitall(POSTED, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < POSTED; i++)
        CHECK_EQUAL(values[i], i % 3 ? i : -1);
    check_nothing_arrived();
}

/* The second message proves that the first was matched. */
static void test_matched_is_not_cancelled(int bytes)
{
    struct region out = region_filled(STRIDED, bytes, 1), in = region_empty(BACKWARD, bytes);
    MPI_Request send, receive;

    MPI_Irecv(DATA(in), previous_rank(), 1, WORLD, &receive);
    MPI_Barrier(WORLD);
    MPI_Issend(DATA(out), next_rank(), 1, WORLD, &send);
    MPI_Sendrecv(NULL, 0, MPI_BYTE, next_rank(), 2, NULL, 0, MPI_BYTE, previous_rank(), 2, WORLD, MPI_STATUS_IGNORE);
    CHECK(!cancel(&receive));
    CHECK(!cancel(&send));
    CHECK_AND_FREE(in, 1, bytes);
    region_free(&out);
}

/* Its neighbours in the queue, which have the same envelope, are not disturbed. */
static void test_unmatched_send(enum mode mode, int bytes, bool arrived)
{
    struct region out = region_filled(DENSE, bytes, 9), kept = region_filled(DENSE, LONG + 1, 1);
    MPI_Request request, neighbours[2];

    MPI_Isend(DATA(kept), next_rank(), 1, WORLD, &neighbours[0]);
    send_calls[mode].nonblocking(DATA(out), next_rank(), 1, WORLD, &request);
    MPI_Isend(DATA(kept), next_rank(), 1, WORLD, &neighbours[1]);
    if (arrived)
        MPI_Barrier(WORLD);
    CHECK(cancel(&request));
    region_free(&out);
    MPI_Barrier(WORLD);
    for (int i = 0; i < 2; i++)
        message_expect(WORLD, previous_rank(), 1, LONG + 1);
    MPI_Waitall(2, neighbours, MPI_STATUSES_IGNORE);
    region_free(&kept);
    check_nothing_arrived();
}

static void test_completed_send_is_delivered(void)
{
    struct region out = region_filled(DENSE, SHORT, 1);
    MPI_Request request;

    MPI_Isend(DATA(out), next_rank(), 1, WORLD, &request);
    POLL(flag = request_finished(request));
    CHECK(!cancel(&request));
    message_expect(WORLD, previous_rank(), 1, SHORT);
    MPI_Isend(DATA(out), MPI_PROC_NULL, 1, WORLD, &request);
    CHECK(!cancel(&request));
    region_free(&out);
}

static void test_send_held_by_matched_probe(void)
{
    struct region out = region_filled(DENSE, LONG, 1), in = region_empty(DENSE, LONG);
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;

    MPI_Isend(DATA(out), next_rank(), 1, WORLD, &request);
    MPI_Mprobe(previous_rank(), 1, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    MPI_Cancel(&request);
    MPI_Barrier(WORLD);
    MPI_Mrecv(DATA(in), &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, spoiled(&status, 1));
    CHECK(!status_cancelled(&status));
    CHECK_AND_FREE(in, 1, LONG);
    region_free(&out);
}

/* A cancelled persistent request works when it is started again. */
static void test_persistent(int bytes)
{
    struct region out = region_filled(REPEATED, bytes, 1), in = region_empty(DENSE, bytes);
    MPI_Request requests[2];
    MPI_Status statuses[2];

    MPI_Recv_init(DATA(in), previous_rank(), 1, WORLD, &requests[0]);
    MPI_Ssend_init(DATA(out), next_rank(), 1, WORLD, &requests[1]);
    for (int i = 0; i < 2; i++) {
        MPI_Start(&requests[i]);
        CHECK(cancel(&requests[i]) && requests[i] != MPI_REQUEST_NULL);
        check_nothing_arrived();
    }
    CHECK(region_holds(&in, 0, 0));
    MPI_Barrier(WORLD);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, spoiled(statuses, 2));
    CHECK_STATUS(statuses[0], previous_rank(), 1, bytes);
    CHECK(!status_cancelled(&statuses[1]));
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    CHECK_AND_FREE(in, 1, bytes);
    region_free(&out);
}

/* Cancellations race with the receives, and with a full link. Just the messages that were not cancelled arrive. */
static void test_race(enum mode mode, int bytes, int count)
{
    struct region out = region_filled(DENSE, bytes, 1), in = region_empty(DENSE, bytes);
    bool *delivered = calloc((size_t)count, sizeof *delivered), *received = calloc((size_t)count, sizeof *received);
    MPI_Request *requests = calloc((size_t)count, sizeof(MPI_Request));
    MPI_Status status;

    CHECK(delivered && received && requests);
    if (rank == 0) {
        for (int tag = 0; tag < count; tag++)
            send_calls[mode].nonblocking(DATA(out), 1, tag, WORLD, &requests[tag]);
        for (int tag = count - 1; tag >= 0; tag--)
            delivered[tag] = !cancel(&requests[tag]);
        MPI_Send(NULL, 0, MPI_BYTE, 1, count, WORLD);
    }
    while (rank == 1) {
        MPI_Recv(DATA(in), 0, MPI_ANY_TAG, WORLD, &status);
        if (status.MPI_TAG == count)
            break;
        CHECK(!received[status.MPI_TAG] && region_holds(&in, 1, bytes));
        received[status.MPI_TAG] = true;
        region_fill(&in, 0, 0);
    }
    MPI_Bcast(delivered, count, MPI_C_BOOL, 0, WORLD);
    CHECK(rank != 1 || !memcmp(delivered, received, (size_t)count * sizeof *received));
    free(delivered);
    free(received);
    free(requests);
    region_free(&out);
    region_free(&in);
    check_nothing_arrived();
}

static void test_fabric_refuses_to_cancel_send(void)
{
    struct region out = region_filled(DENSE, LONG, 1);
    MPI_Request request;

    /* Until two ranks have met, a send waits in the library. */
    message_send(WORLD, next_rank(), 2, SHORT);
    message_expect(WORLD, previous_rank(), 2, SHORT);
    MPI_Issend(DATA(out), next_rank(), 1, WORLD, &request);
    errors_return(true);
    CHECK_CLASS(MPI_Cancel(&request), MPI_ERR_REQUEST);
    MPI_Barrier(WORLD);
    message_expect(WORLD, previous_rank(), 1, LONG);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    region_free(&out);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_completed_send_is_delivered();
    for (int pattern = 0; pattern < 4; pattern++)
        test_receives(pattern % 2 ? MPI_ANY_SOURCE : previous_rank(), pattern / 2);
    if (fabric_matches()) {
        test_fabric_refuses_to_cancel_send();
        return MPI_Finalize();
    }
    for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
        test_matched_is_not_cancelled(typical_lengths[i]);
        test_unmatched_send(SYNCHRONOUS, typical_lengths[i], false);
        test_unmatched_send(SYNCHRONOUS, typical_lengths[i], true);
        test_persistent(typical_lengths[i]);
    }
    test_unmatched_send(STANDARD, LONG, false);
    test_unmatched_send(STANDARD, LONG, true);
    test_send_held_by_matched_probe();
    for (enum mode mode = STANDARD; size > 1 && mode <= SYNCHRONOUS; mode++) {
        test_race(mode, SHORT, 3000);
        test_race(mode, 5000, 300);
        test_race(mode, LONG, 30);
    }
    return MPI_Finalize();
}
