/*
 * The four send modes in their blocking, nonblocking, persistent and large-count forms, around a ring.
 *
 * abis: all
 * run: 1
 * run: 3
 */
#include "p2p.h"

static const struct {
    __typeof__(MPI_Send_c) *blocking;
    __typeof__(MPI_Isend_c) *nonblocking, *persistent;
} large_calls[MODES] = {
    {MPI_Send_c, MPI_Isend_c, MPI_Send_init_c},
    {MPI_Ssend_c, MPI_Issend_c, MPI_Ssend_init_c},
    {MPI_Bsend_c, MPI_Ibsend_c, MPI_Bsend_init_c},
    {MPI_Rsend_c, MPI_Irsend_c, MPI_Rsend_init_c},
};

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

static void send_and_wait(enum mode mode, enum form form, bool large, struct region out, int dest, int tag)
{
    MPI_Request request = MPI_REQUEST_NULL;

    if (form == BLOCKING && large)
        large_calls[mode].blocking(DATA(out), dest, tag, WORLD);
    else if (form == BLOCKING)
        send_calls[mode].blocking(DATA(out), dest, tag, WORLD);
    else if (large)
        (form == PERSISTENT ? large_calls[mode].persistent : large_calls[mode].nonblocking)(DATA(out), dest, tag, WORLD,
                                                                                            &request);
    else
        (form == PERSISTENT ? send_calls[mode].persistent : send_calls[mode].nonblocking)(DATA(out), dest, tag, WORLD,
                                                                                          &request);
    if (form == PERSISTENT)
        MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT)
        MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
}

static void test_call(enum mode mode, enum form form, bool large)
{
    static int tag;

    for (int i = 0; i < COUNT_OF(typical_lengths); i++, tag++) {
        int bytes = typical_lengths[i];
        struct region out = region_filled((tag / 4) % SHAPES, bytes, tag + rank);
        struct region in = region_empty((tag / 16) % SHAPES, bytes + 12);
        MPI_Request request;
        MPI_Status status;

        if (large)
            MPI_Irecv_c(DATA(in), previous_rank(), tag, WORLD, &request);
        else
            MPI_Irecv(DATA(in), previous_rank(), tag, WORLD, &request);
        MPI_Barrier(WORLD);
        send_and_wait(mode, form, large, out, MPI_PROC_NULL, tag);
        send_and_wait(mode, form, large, out, next_rank(), tag);
        CHECK_AND_FREE(out, tag + rank, bytes);
        MPI_Wait(&request, spoiled(&status, 1));
        CHECK_STATUS(status, previous_rank(), tag, bytes);
        CHECK_AND_FREE(in, tag + previous_rank(), bytes);
    }
}

/* Neither its arrival nor a probe completes a synchronous send. */
static void test_synchronous_send_waits_for_its_receive(int bytes)
{
    struct region out = region_filled(DENSE, bytes, 1);
    MPI_Request request;

    MPI_Issend(DATA(out), next_rank(), 1, WORLD, &request);
    MPI_Probe(previous_rank(), 1, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 3; i++) {
        CHECK(!request_finished(request));
        MPI_Barrier(WORLD);
    }
    message_expect(WORLD, previous_rank(), 1, bytes);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    region_free(&out);
}

static void test_receive_from_nobody(void)
{
    struct region in = region_empty(STRIDED, SHORT);
    MPI_Request request;
    MPI_Status status;

    MPI_Recv(DATA(in), MPI_PROC_NULL, 5, WORLD, spoiled(&status, 1));
    CHECK_FROM_NOBODY(status);
    MPI_Recv_c(DATA(in), MPI_PROC_NULL, MPI_ANY_TAG, WORLD, spoiled(&status, 1));
    CHECK_FROM_NOBODY(status);
    MPI_Irecv(DATA(in), MPI_PROC_NULL, 5, WORLD, &request);
    CHECK(request != MPI_REQUEST_NULL && request_finished(request));
    MPI_Wait(&request, spoiled(&status, 1));
    CHECK_FROM_NOBODY(status);
    CHECK_AND_FREE(in, 0, 0);
}

static void test_addresses_and_extreme_tags(void)
{
    int out[] = {rank, -rank}, in[] = {-1, -1}, tag = largest_tag();
    MPI_Aint addresses[2];
    MPI_Datatype swapped;
    MPI_Request request;
    MPI_Status status;

    CHECK(tag >= 32767);
    MPI_Get_address(&out[1], &addresses[0]);
    MPI_Get_address(&out[0], &addresses[1]);
    MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &swapped);
    MPI_Type_commit(&swapped);
    MPI_Isend(MPI_BOTTOM, 1, swapped, next_rank(), tag, WORLD, &request);
    MPI_Recv_c(in, 2, MPI_INT, previous_rank(), MPI_ANY_TAG, WORLD, &status);
    CHECK_STATUS(status, previous_rank(), tag, sizeof in);
    CHECK(in[0] == -previous_rank() && in[1] == previous_rank());
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&swapped);

    MPI_Isend(NULL, 0, MPI_INT, next_rank(), 0, WORLD, &request);
    MPI_Recv(NULL, 0, MPI_INT, previous_rank(), 0, WORLD, &status);
    CHECK_STATUS(status, previous_rank(), 0, 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Ranks are those of the remote group. */
static void test_intercommunicator(int bytes)
{
    bool alone = rank == size - 1;
    MPI_Comm side, inter;

    MPI_Comm_split(WORLD, alone, -rank, &side);
    MPI_Intercomm_create(side, 0, WORLD, alone ? size - 2 : size - 1, 0, &inter);
    for (int peer = 0; alone && peer < size - 1; peer++) {
        message_expect(inter, peer, size - 2 - peer, bytes);
        message_send(inter, peer, size - 2 - peer, bytes);
    }
    if (!alone) {
        message_send(inter, 0, rank, bytes);
        message_expect(inter, 0, rank, bytes);
    }
    MPI_Comm_free(&inter);
    MPI_Comm_free(&side);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    for (enum mode mode = 0; mode < MODES; mode++) {
        for (enum form form = 0; form < FORMS; form++) {
            test_call(mode, form, false);
            test_call(mode, form, true);
        }
    }
    for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
        test_synchronous_send_waits_for_its_receive(typical_lengths[i]);
        if (size > 1)
            test_intercommunicator(typical_lengths[i]);
    }
    test_receive_from_nobody();
    test_addresses_and_extreme_tags();
    check_nothing_arrived();
    return MPI_Finalize();
}
