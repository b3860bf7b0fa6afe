/* Receives, probes and matched probes. */
#include "api/message.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/loss.h"

int api_recv(void *buf, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    struct receiving receive;

    TRY(arg_receiving(buf, count, type, source, tag, comm, &receive));
    return request_complete(receiving_begin(&receive), status);
}

int api_irecv(void *buf, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm, MPI_Request *request)
{
    struct receiving receive;

    TRY(arg_receiving(buf, count, type, source, tag, comm, &receive));
    *request = request_handle(receiving_begin(&receive));
    return OK;
}

int api_recv_init(void *buf, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    struct receiving receive;

    TRY(arg_receiving(buf, count, type, source, tag, comm, &receive));

    struct team *team = &receive.comm->team;

    *request = request_handle(receive.from_nobody ? request_for_nobody(team, true)
                                                  : request_persist(receive_new(team, receive.wanted, receive.data)));
    return OK;
}

/* Messages that a matched probe has taken. The first number stands for MPI_MESSAGE_NO_PROC. */
static struct table matched;

static MPI_Message message_take(struct message *message, struct team *team)
{
    if (!matched.size)
        table_add(&matched, NULL);
    message->team = team;
    team_retain(team);
    return abi_message_handle(table_add(&matched, message));
}

/* It blocks if there is no `flag`, and takes the message if there is a `handle`. */
static int probe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *handle, MPI_Status *status)
{
    struct receiving receive;
    struct message *message = NULL;
    struct status found = {.source = NOBODY, .tag = ANY};

    TRY(arg_wanted(source, tag, comm, &receive));
    /* Another thread may free the communicator meanwhile. */
    team_retain(&receive.comm->team);
    if (!receive.from_nobody) {
        const struct team *team = &receive.comm->team;

        if (!flag) {
            WAIT_UNTIL((message = receive_probe(team, receive.wanted, handle)) || loss_check(team, receive.wanted),
                       .probed = &receive.wanted);
        } else if (!(message = receive_probe(team, receive.wanted, handle))) {
            progress_test();
            message = receive_probe(team, receive.wanted, handle);
        }
    }
    if (flag)
        *flag = message || receive.from_nobody;
    if (message)
        found = (struct status){.source = message->entry.envelope.source,
                                .tag = message->entry.envelope.tag,
                                .bytes = message->header.length};
    if (message || receive.from_nobody) {
        status_export(&found, status);
        if (handle)
            *handle = message ? message_take(message, &receive.comm->team) : MPI_MESSAGE_NO_PROC;
    }

    int error = message || receive.from_nobody ? OK : loss_check(&receive.comm->team, receive.wanted);

    team_release(&receive.comm->team);
    return error;
}

int api_probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    return probe(source, tag, comm, NULL, NULL, status);
}

int api_iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    return probe(source, tag, comm, flag, NULL, status);
}

int api_mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    return probe(source, tag, comm, NULL, message, status);
}

int api_improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message, MPI_Status *status)
{
    *message = MPI_MESSAGE_NULL;
    return probe(source, tag, comm, flag, message, status);
}

static int receive_matched(void *buf, MPI_Count count, MPI_Datatype type, MPI_Message *handle, struct request **request)
{
    struct buffer data;

    struct message *message = table_find(&matched, abi_message_id(*handle));

    if (*handle != MPI_MESSAGE_NO_PROC)
        TRY(ARG_FOUND(message, ERR_REQUEST, "message", *handle, MPI_MESSAGE_NULL));

    int error = arg_buffer(buf, count, type, &data);

    if (error) {
        if (message)
            api_blame(comm_of(message->team));
        return error;
    }
    if (message) {
        table_remove(&matched, (uint32_t)abi_message_id(*handle));
        *request = receive_new(message->team, message->entry.envelope, data);
        team_release(message->team);
        receive_message(*request, message);
    } else {
        *request = request_for_nobody(&comm_self->team, false);
    }
    *handle = MPI_MESSAGE_NULL;
    return OK;
}

int api_mrecv(void *buf, MPI_Count count, MPI_Datatype type, MPI_Message *message, MPI_Status *status)
{
    struct request *receive;

    TRY(receive_matched(buf, count, type, message, &receive));
    return request_complete(receive, status);
}

int api_imrecv(void *buf, MPI_Count count, MPI_Datatype type, MPI_Message *message, MPI_Request *request)
{
    struct request *receive;

    TRY(receive_matched(buf, count, type, message, &receive));
    *request = request_handle(receive);
    return OK;
}
