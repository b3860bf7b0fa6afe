/*
 * Each bad argument of a point-to-point call gives the standard's error class, and starts nothing.
 *
 * abis: all
 * run: 2
 */
#include "p2p.h"

enum { NO_TAG = -77, NO_RANK = -77 };

struct arguments {
    void *buffer;
    int count;
    MPI_Datatype type;
    int peer, tag;
    MPI_Comm comm;
};

#define MESSAGE(a) (a).buffer, (a).count, (a).type, (a).peer, (a).tag

static int value, spare;

static void check_as_send(struct arguments bad, int wanted)
{
    MPI_Request request;

    for (enum mode mode = 0; mode < MODES; mode++) {
        CHECK_CLASS(send_calls[mode].blocking(MESSAGE(bad), bad.comm), wanted);
        CHECK_CLASS(send_calls[mode].nonblocking(MESSAGE(bad), bad.comm, &request), wanted);
        CHECK_CLASS(send_calls[mode].persistent(MESSAGE(bad), bad.comm, &request), wanted);
    }
    CHECK_CLASS(MPI_Send_c(MESSAGE(bad), bad.comm), wanted);
    CHECK_CLASS(MPI_Sendrecv(MESSAGE(bad), &spare, 1, MPI_INT, 0, 0, bad.comm, MPI_STATUS_IGNORE), wanted);
    CHECK_CLASS(MPI_Isendrecv(MESSAGE(bad), &spare, 1, MPI_INT, 0, 0, bad.comm, &request), wanted);
    CHECK_CLASS(MPI_Sendrecv_replace(MESSAGE(bad), 0, 0, bad.comm, MPI_STATUS_IGNORE), wanted);
    CHECK_CLASS(MPI_Isendrecv_replace(MESSAGE(bad), 0, 0, bad.comm, &request), wanted);
}

static void check_as_receive(struct arguments bad, int wanted)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Status status;
    int flag;

    CHECK_CLASS(MPI_Recv(MESSAGE(bad), bad.comm, &status), wanted);
    CHECK_CLASS(MPI_Irecv(MESSAGE(bad), bad.comm, &request), wanted);
    CHECK_CLASS(MPI_Irecv_c(MESSAGE(bad), bad.comm, &request), wanted);
    CHECK_CLASS(MPI_Recv_init(MESSAGE(bad), bad.comm, &request), wanted);
    CHECK_CLASS(MPI_Sendrecv(&spare, 1, MPI_INT, 0, 0, MESSAGE(bad), bad.comm, &status), wanted);
    CHECK_CLASS(MPI_Isendrecv(&spare, 1, MPI_INT, 0, 0, MESSAGE(bad), bad.comm, &request), wanted);
    if (wanted != MPI_ERR_RANK && wanted != MPI_ERR_TAG && wanted != MPI_ERR_COMM) {
        message_send(MPI_COMM_SELF, 0, 0, 0);
        MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, &status);
        CHECK_CLASS(MPI_Mrecv(bad.buffer, bad.count, bad.type, &message, &status), wanted);
        CHECK_CLASS(MPI_Imrecv(bad.buffer, bad.count, bad.type, &message, &request), wanted);
        CHECK_CLASS(MPI_Mrecv(NULL, 0, MPI_BYTE, &message, &status), MPI_SUCCESS);
        return;
    }
    CHECK_CLASS(MPI_Sendrecv_replace(&spare, 1, MPI_INT, 0, 0, bad.peer, bad.tag, bad.comm, &status), wanted);
    CHECK_CLASS(MPI_Isendrecv_replace(&spare, 1, MPI_INT, 0, 0, bad.peer, bad.tag, bad.comm, &request), wanted);
    CHECK_CLASS(MPI_Probe(bad.peer, bad.tag, bad.comm, &status), wanted);
    CHECK_CLASS(MPI_Iprobe(bad.peer, bad.tag, bad.comm, &flag, &status), wanted);
    CHECK_CLASS(MPI_Mprobe(bad.peer, bad.tag, bad.comm, &message, &status), wanted);
    CHECK_CLASS(MPI_Improbe(bad.peer, bad.tag, bad.comm, &flag, &message, &status), wanted);
}

static void test_messages(void)
{
    MPI_Datatype uncommitted, freed_type;
    MPI_Comm freed_comm;

    MPI_Type_contiguous(1, MPI_INT, &uncommitted);
    MPI_Type_dup(MPI_INT, &freed_type);
    MPI_Comm_dup(WORLD, &freed_comm);
    MPI_Type_free((MPI_Datatype[]){freed_type});
    MPI_Comm_free((MPI_Comm[]){freed_comm});

    const struct {
        struct arguments arguments;
        int wanted;
    } cases[] = {
        {{NULL, 1, MPI_INT, 0, 0, WORLD}, MPI_ERR_BUFFER},
        {{&value, -1, MPI_INT, 0, 0, WORLD}, MPI_ERR_COUNT},
        {{&value, 1, MPI_DATATYPE_NULL, 0, 0, WORLD}, MPI_ERR_TYPE},
        {{&value, 1, uncommitted, 0, 0, WORLD}, MPI_ERR_TYPE},
        {{&value, 1, freed_type, 0, 0, WORLD}, MPI_ERR_TYPE},
        {{&value, 1, MPI_INT, size, 0, WORLD}, MPI_ERR_RANK},
        {{&value, 1, MPI_INT, 1, 0, MPI_COMM_SELF}, MPI_ERR_RANK},
        {{&value, 1, MPI_INT, NO_RANK, 0, WORLD}, MPI_ERR_RANK},
        {{&value, 1, MPI_INT, MPI_ROOT, 0, WORLD}, MPI_ERR_RANK},
        {{&value, 1, MPI_INT, 0, NO_TAG, WORLD}, MPI_ERR_TAG},
        {{&value, 1, MPI_INT, 0, 0, MPI_COMM_NULL}, MPI_ERR_COMM},
        {{&value, 1, MPI_INT, 0, 0, freed_comm}, MPI_ERR_COMM},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        check_as_send(cases[i].arguments, cases[i].wanted);
        check_as_receive(cases[i].arguments, cases[i].wanted);
    }
    check_as_send((struct arguments){&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD}, MPI_ERR_RANK);
    check_as_send((struct arguments){&value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD}, MPI_ERR_TAG);
    CHECK_CLASS(MPI_Send_c(&value, INT64_MAX / 2, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    MPI_Type_free(&uncommitted);
}

static void test_requests(void)
{
    MPI_Request null = MPI_REQUEST_NULL, plain, persistent, stale;
    MPI_Message no_message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int flag, index;

    MPI_Irecv(&value, 1, MPI_INT, rank, 1, WORLD, &plain);
    MPI_Recv_init(&spare, 1, MPI_INT, rank, 2, WORLD, &persistent);
    MPI_Start(&persistent);
    CHECK_CLASS(MPI_Start(&null), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&plain), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Start(&persistent), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Startall(1, &plain), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_free(&null), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cancel(&null), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Mrecv(&value, 1, MPI_INT, &no_message, &status), MPI_ERR_REQUEST);

    CHECK_CLASS(MPI_Startall(-1, &null), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Waitall(-1, &null, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Testall(-1, &null, &flag, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Waitany(-1, &null, &index, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Testany(-1, &null, &index, &flag, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Waitsome(-1, &null, &flag, &index, &status), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Testsome(-1, &null, &flag, &index, &status), MPI_ERR_COUNT);

    stale = plain;
    MPI_Send(&rank, 1, MPI_INT, rank, 1, WORLD);
    MPI_Send(&rank, 1, MPI_INT, rank, 2, WORLD);
    CHECK_CLASS(MPI_Wait(&plain, &status), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&persistent, &status), MPI_SUCCESS);
    CHECK_CLASS(MPI_Request_free(&persistent), MPI_SUCCESS);
    CHECK_CLASS(MPI_Wait(&stale, &status), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Test(&stale, &flag, &status), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Waitany(1, &stale, &index, &status), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Request_free(&stale), MPI_ERR_REQUEST);
}

static void test_null_pointers(void)
{
    MPI_Request null = MPI_REQUEST_NULL;
    MPI_Status status = {0};
    int flag, index;

    CHECK_CLASS(MPI_Isend(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Send_init(&value, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Iprobe(0, 0, WORLD, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Improbe(0, 0, WORLD, &flag, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Wait(NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Test(&null, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Waitall(1, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Waitany(1, &null, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Waitsome(1, &null, NULL, &index, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Waitsome(1, &null, &flag, NULL, &status), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    CHECK_CLASS(MPI_Get_count(&status, MPI_INT, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &flag), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Test_cancelled(MPI_STATUS_IGNORE, &flag), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Get_count(&status, MPI_DATATYPE_NULL, &flag), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Status_set_elements(&status, MPI_INT, -1), MPI_ERR_COUNT);
}

static void test_buffers(void)
{
    static char room[1000];

    CHECK_CLASS(MPI_Buffer_attach(room, -1), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Buffer_attach(NULL, sizeof room), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Comm_attach_buffer(MPI_COMM_NULL, room, sizeof room), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0), MPI_SUCCESS);
    CHECK_CLASS(MPI_Buffer_attach(room, sizeof room), MPI_ERR_BUFFER);
}

/* A failed request's error goes to the handler of its communicator, while the predefined ones are fatal. */
static void test_whose_handler(void)
{
    MPI_Request request;
    MPI_Message message;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    for (int i = 0; i < 3; i++)
        message_send(comm, rank, 0, SHORT);
    MPI_Irecv(&value, 1, MPI_BYTE, rank, 0, comm, &request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Irecv(&value, 1, MPI_BYTE, rank, 0, comm, &request);
    CHECK_CLASS(MPI_Waitall(1, &request, MPI_STATUSES_IGNORE), MPI_ERR_IN_STATUS);
    MPI_Mprobe(rank, 0, comm, &message, MPI_STATUS_IGNORE);
    CHECK_CLASS(MPI_Mrecv(&value, 1, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    MPI_Comm_free(&comm);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_whose_handler();
    errors_return(true);
    test_buffers();
    test_messages();
    test_requests();
    test_null_pointers();
    errors_return(false);
    check_nothing_arrived();
    /* A receive that was posted in spite of an error would take this. */
    if (rank == 0)
        message_send(WORLD, 1, 0, SHORT);
    else if (rank == 1)
        message_expect(WORLD, 0, 0, SHORT);
    return MPI_Finalize();
}
