/*
 * Operations outlive the handles of their request, datatype and communicator.
 *
 * abis: all
 * run: 1
 * run: 2
 * run: 2 GODWIT_SINGLE_COPY=off GODWIT_PROGRESS=manual
 */
#include "p2p.h"

/* Makes and frees objects, which would take over whatever was released too soon. */
static void reuse_memory(void)
{
    struct region other = region_filled(BACKWARD, 77, 5);
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Sendrecv_replace(DATA(other), next_rank(), 1, previous_rank(), 1, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    CHECK_AND_FREE(other, 5, 77);
}

enum pending { SEND, RECEIVE, MATCHED, PERSISTENT, PENDINGS };

/* One end starts, frees its datatype and communicator, and only then does the other end start. */
static void test_type_and_communicator(enum pending pending, int bytes)
{
    struct region out = region_filled(STRIDED, bytes, 1), in = region_empty(REPEATED, bytes);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Message message;
    MPI_Comm comm;

    MPI_Comm_split(WORLD, 0, -rank, &comm);
    int dest = size - 1 - next_rank(), source = size - 1 - previous_rank();
    if (pending == RECEIVE) {
        MPI_Irecv(DATA(in), source, 1, comm, &requests[0]);
        region_free_type(&in);
        reuse_memory();
    }
    if (pending == PERSISTENT) {
        MPI_Recv_init(DATA(in), source, 1, comm, &requests[0]);
        MPI_Send_init(DATA(out), dest, 1, comm, &requests[1]);
    } else {
        MPI_Isend(DATA(out), dest, 1, comm, &requests[1]);
    }
    region_free_type(&out);
    reuse_memory();
    if (pending == SEND)
        MPI_Irecv(DATA(in), source, 1, comm, &requests[0]);
    if (pending == MATCHED)
        MPI_Mprobe(source, 1, comm, &message, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    reuse_memory();
    if (pending == MATCHED)
        MPI_Imrecv(DATA(in), &message, &requests[0]);
    region_free_type(&in);
    if (pending == PERSISTENT)
        MPI_Startall(2, requests);
    MPI_Waitall(2, requests, statuses);
    CHECK_STATUS(statuses[0], source, 1, bytes);
    for (int i = 0; pending == PERSISTENT && i < 2; i++)
        MPI_Request_free(&requests[i]);
    CHECK_AND_FREE(in, 1, bytes);
    region_free(&out);
}

/* The receiver frees its communicator before the sender has sent on it. */
static void test_message_for_freed_communicator(int bytes)
{
    struct region in = region_empty(DENSE, bytes);
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    if (rank == 1) {
        MPI_Irecv(DATA(in), MPI_ANY_SOURCE, 1, comm, &request);
        MPI_Comm_free(&comm);
    }
    reuse_memory();
    if (rank == 0)
        message_send(comm, 1, 1, bytes);
    if (rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    else
        MPI_Comm_free(&comm);
    CHECK_AND_FREE(in, 1, rank == 1 ? bytes : 0);
}

static void test_active_send_request(enum mode mode, bool persistent, int bytes)
{
    struct region out = region_filled(BACKWARD, bytes, 1);
    MPI_Request request;

    (persistent ? send_calls[mode].persistent : send_calls[mode].nonblocking)(DATA(out), next_rank(), 1, WORLD,
                                                                              &request);
    if (persistent)
        MPI_Start(&request);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
    region_free_type(&out);
    reuse_memory();
    message_expect(WORLD, previous_rank(), 1, bytes);
    MPI_Barrier(WORLD);
    region_free(&out);
}

/* A freed receive still takes its message, so the next receive gets the next one. */
static void test_active_receive_request(int bytes)
{
    static char ignored[LONG];
    MPI_Request requests[2];
    MPI_Status status;

    MPI_Irecv(ignored, bytes, MPI_BYTE, previous_rank(), MPI_ANY_TAG, WORLD, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Irecv(NULL, 0, MPI_BYTE, previous_rank(), MPI_ANY_TAG, WORLD, &requests[1]);
    message_send(WORLD, next_rank(), 1, bytes);
    message_send(WORLD, next_rank(), 2, 0);
    MPI_Wait(&requests[1], &status);
    CHECK_STATUS(status, previous_rank(), 2, 0);
}

int main(void)
{
    MPI_Request request;

    test_open(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
        for (enum pending pending = 0; pending < PENDINGS; pending++)
            test_type_and_communicator(pending, typical_lengths[i]);
        for (enum mode mode = 0; mode < READY; mode++) {
            test_active_send_request(mode, false, typical_lengths[i]);
            test_active_send_request(mode, true, typical_lengths[i]);
        }
        if (size > 1)
            test_message_for_freed_communicator(typical_lengths[i]);
        test_active_receive_request(typical_lengths[i]);
    }
    check_nothing_arrived();

    /* The sender goes straight on to MPI_Finalize, which must deliver the message. */
    struct region out = region_filled(STRIDED, LONG, 1);
    if (rank == 0) {
        MPI_Isend(DATA(out), next_rank(), 1, WORLD, &request);
        MPI_Request_free(&request);
    }
    if (previous_rank() == 0)
        message_expect(WORLD, 0, 1, LONG);
    region_free_type(&out);
    MPI_Finalize();
    region_free(&out);
    return 0;
}
