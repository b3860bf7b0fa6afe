/*
 * Buffered sends, from the process's buffer, a session's and a communicator's. A LONG message cannot leave the buffer
 * before it is received, which lets these tests fill one.
 *
 * abis: all
 * run: 1
 * run: 2
 */
#include "p2p.h"

/* Whose buffer is under test. Messages go on `carrier`. */
static enum { PROCESS, SESSION, CARRIER } owner;
static MPI_Session session;
static MPI_Comm carrier;
static bool large;

static void attach(void *memory, int bytes)
{
    if (owner == PROCESS)
        large ? MPI_Buffer_attach_c(memory, bytes) : MPI_Buffer_attach(memory, bytes);
    else if (owner == SESSION)
        large ? MPI_Session_attach_buffer_c(session, memory, bytes) : MPI_Session_attach_buffer(session, memory, bytes);
    else
        large ? MPI_Comm_attach_buffer_c(carrier, memory, bytes) : MPI_Comm_attach_buffer(carrier, memory, bytes);
}

static void detach(const void *memory, int bytes)
{
    void *found = NULL;
    MPI_Count wide = -1;
    int narrow = -1;

    if (owner == PROCESS)
        large ? MPI_Buffer_detach_c(&found, &wide) : MPI_Buffer_detach(&found, &narrow);
    else if (owner == SESSION)
        large ? MPI_Session_detach_buffer_c(session, &found, &wide)
              : MPI_Session_detach_buffer(session, &found, &narrow);
    else
        large ? MPI_Comm_detach_buffer_c(carrier, &found, &wide) : MPI_Comm_detach_buffer(carrier, &found, &narrow);
    CHECK(found == memory);
    CHECK(bytes == 0 || (large ? wide : narrow) == bytes);
}

/* Buffers sit at odd addresses, between guards. */
static struct region attach_room(int messages, int bytes)
{
    struct region room = region_empty(DENSE, 1 + messages * (bytes + MPI_BSEND_OVERHEAD));

    attach(room.memory + GUARD_BYTES + 1, room.bytes - 1);
    return room;
}

static void detach_room(struct region room)
{
    detach(room.memory + GUARD_BYTES + 1, room.bytes - 1);
    memset(room.memory + GUARD_BYTES + 1, UNTOUCHED, (size_t)room.bytes - 1);
    CHECK_AND_FREE(room, 0, 0);
}

/* Returns the error of whichever call failed. No form waits for the receiver. */
static int send_buffered(int tag, int bytes)
{
    struct region out = region_filled(tag % SHAPES, bytes, tag);
    MPI_Request request = MPI_REQUEST_NULL;
    int code;

    if (tag % 3 == 0) {
        code = MPI_Bsend(DATA(out), next_rank(), tag, carrier);
    } else if (tag % 3 == 1) {
        code = MPI_Ibsend(DATA(out), next_rank(), tag, carrier, &request);
    } else {
        MPI_Bsend_init(DATA(out), next_rank(), tag, carrier, &request);
        code = MPI_Start(&request);
    }
    if (code == MPI_SUCCESS)
        code = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (tag % 3 == 2)
        MPI_Request_free(&request);
    region_free(&out);
    return code;
}

static void flush(void)
{
    if (owner == PROCESS)
        MPI_Buffer_flush();
    else
        owner == SESSION ? MPI_Session_flush_buffer(session) : MPI_Comm_flush_buffer(carrier);
}

static void iflush(MPI_Request *request)
{
    if (owner == PROCESS)
        MPI_Buffer_iflush(request);
    else
        owner == SESSION ? MPI_Session_iflush_buffer(session, request) : MPI_Comm_iflush_buffer(carrier, request);
}

static void check_overflow(int bytes)
{
    errors_return(true);
    MPI_Comm_set_errhandler(carrier, MPI_ERRORS_RETURN);
    for (int tag = 90; tag < 93; tag++)
        CHECK_CLASS(send_buffered(tag, bytes), MPI_ERR_BUFFER);
    MPI_Comm_set_errhandler(carrier, MPI_ERRORS_ARE_FATAL);
    errors_return(false);
}

static void test_exact_fit(int bytes)
{
    struct region room = attach_room(3, bytes);

    for (int pass = 0; pass < 2; pass++) {
        for (int tag = 0; tag < 3; tag++)
            send_buffered(tag, bytes);
        check_overflow(bytes >= LONG ? bytes : room.bytes);
        MPI_Barrier(WORLD);
        for (int tag = 2; tag >= 0; tag--)
            message_expect(carrier, previous_rank(), tag, bytes);
        flush();
    }
    detach_room(room);
}

/* The standard's model is a circular queue: once the oldest message is gone, its room serves the next. */
static void test_room_is_reused(void)
{
    struct region room = attach_room(3, LONG);

    send_buffered(0, LONG);
    for (int tag = 1; tag < 9; tag++) {
        send_buffered(tag, LONG);
        message_expect(carrier, previous_rank(), tag - 1, LONG);
        MPI_Barrier(WORLD);
    }
    message_expect(carrier, previous_rank(), 8, LONG);
    detach_room(room);
}

/* Detaching waits for the message, or wiping the buffer would spoil it. */
static void test_detach_waits(void)
{
    struct region room = attach_room(1, LONG), in = region_empty(STRIDED, LONG);
    MPI_Request request;

    send_buffered(0, LONG);
    MPI_Irecv(DATA(in), previous_rank(), 0, carrier, &request);
    detach_room(room);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_AND_FREE(in, 0, LONG);
}

/* A nonblocking flush covers the messages that came before it. */
static void test_automatic_and_iflush(void)
{
    MPI_Request requests[2];

    attach(MPI_BUFFER_AUTOMATIC, 0);
    for (int tag = 0; tag < 10; tag++) {
        if (tag < 2)
            iflush(&requests[tag]);
        send_buffered(tag, LONG + tag);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    CHECK(!request_finished(requests[1]));
    MPI_Barrier(WORLD);
    message_expect(carrier, previous_rank(), 0, LONG);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
    CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    for (int tag = 1; tag < 10; tag++)
        message_expect(carrier, previous_rank(), tag, LONG + tag);
    detach(MPI_BUFFER_AUTOMATIC, 0);
}

static void test_buffer(void)
{
    for (int i = 0; i < COUNT_OF(typical_lengths); i++) {
        large = i % 2;
        test_exact_fit(typical_lengths[i] + (i > 0));
    }
    test_room_is_reused();
    large = false;
    test_detach_waits();
    test_automatic_and_iflush();
}

int main(void)
{
    MPI_Group all;

    test_open(MPI_THREAD_SINGLE);
    owner = PROCESS;
    carrier = WORLD;
    check_overflow(LONG);
    CHECK_EQUAL(MPI_Bsend(&rank, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
    test_buffer();
    check_overflow(LONG);
    check_nothing_arrived();

    /* Each buffer is used in place of those of wider scope, never together with them. */
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Comm_create_from_group(all, "", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &carrier);
    owner = SESSION;
    test_buffer();
    attach(MPI_BUFFER_AUTOMATIC, 0);
    owner = CARRIER;
    test_buffer();
    MPI_Comm_free(&carrier);
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);

    /* MPI_Finalize delivers what is still buffered. */
    carrier = WORLD;
    if (rank == 0)
        send_buffered(0, LONG);
    if (previous_rank() == 0)
        message_expect(WORLD, 0, 0, LONG);
    return MPI_Finalize();
}
