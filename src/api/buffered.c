/* Buffered sends, and the buffers of the process, of each session and of each communicator. */
#include "api/buffered.h"

#include "api/message.h"
#include "api/session.h"
#include "p2p/buffered.h"
#include "p2p/progress/wait.h"

#include <stdlib.h>

static struct send_buffer *process_buffer;

static int send_buffered(struct team *team, struct address to, struct buffer data)
{
    const struct session *session = session_of(comm_of(team));
    struct send_buffer *buffer = comm_of(team)->send_buffer;

    if (!buffer)
        buffer = session && session->send_buffer ? session->send_buffer : process_buffer;
    if (!buffer)
        return FAIL(ERR_BUFFER, "no buffer is attached for buffered sends. Call MPI_Buffer_attach first.");
    return send_buffer_send(buffer, team, to, data);
}

int api_bsend(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    struct sending send;

    TRY(arg_sending(buf, count, type, dest, tag, comm, &send));
    return send.to_nobody ? OK : send_buffered(&send.comm->team, send.to, send.data);
}

int api_ibsend(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    TRY(api_bsend(buf, count, type, dest, tag, comm));
    *request = request_handle(&request_sent);
    return OK;
}

static int start(struct request *request)
{
    TRY(send_buffered(request->team, (struct address){request->link->process, request->entry.envelope}, request->data));
    request_finish_empty(request);
    return OK;
}

int api_bsend_init(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    static const struct request_kind kind = {.start = start};

    TRY(api_send_init(buf, count, type, dest, tag, comm, request));
    if (dest != MPI_PROC_NULL)
        request_of_handle(*request)->kind = &kind;
    return OK;
}

static int attach(struct send_buffer **place, void *address, MPI_Count size)
{
    bool automatic = address == MPI_BUFFER_AUTOMATIC;

    if (*place)
        return FAIL(ERR_BUFFER, "a buffer is already attached. Detach it first.");
    if (!automatic && size < 0)
        return FAIL(ERR_ARG, "the size %lld is negative. Pass the buffer's length in bytes.", (long long)size);
    if (!address && size > 0)
        return FAIL(ERR_BUFFER, "the buffer is NULL. Pass memory of that size, or MPI_BUFFER_AUTOMATIC.");
    *place = send_buffer_new(address, automatic ? SEND_BUFFER_UNLIMITED : (size_t)size);
    return OK;
}

void buffered_detach(struct send_buffer **place)
{
    struct send_buffer *buffer = *place;

    *place = NULL;
    if (!buffer)
        return;
    WAIT_UNTIL(list_empty(&buffer->copies));
    free(buffer);
}

static int detach(struct send_buffer **place, void *address, MPI_Count *size)
{
    TRY(arg_pointer(address, "buffer_addr"));
    *(void **)address = *place ? (*place)->address : NULL;
    *size = *place && (*place)->size != SEND_BUFFER_UNLIMITED ? (MPI_Count)(*place)->size : 0;
    buffered_detach(place);
    return OK;
}

int buffered_at_finalize(void)
{
    session_await(NULL, request_is_buffered);
    buffered_detach(&process_buffer);
    return OK;
}

int api_buffer_attach(void *buffer, MPI_Count size)
{
    return attach(&process_buffer, buffer, size);
}

int api_buffer_detach(void *address, MPI_Count *size)
{
    return detach(&process_buffer, address, size);
}

int api_buffer_flush(void)
{
    return request_complete(send_buffer_flush(process_buffer, &comm_self->team), NULL);
}

int api_buffer_iflush(MPI_Request *request)
{
    *request = request_handle(send_buffer_flush(process_buffer, &comm_self->team));
    return OK;
}

int api_comm_attach_buffer(struct comm *comm, void *buffer, MPI_Count size)
{
    return attach(&comm->send_buffer, buffer, size);
}

int api_comm_detach_buffer(struct comm *comm, void *address, MPI_Count *size)
{
    return detach(&comm->send_buffer, address, size);
}

int api_comm_flush_buffer(struct comm *comm)
{
    return request_complete(send_buffer_flush(comm->send_buffer, &comm->team), NULL);
}

int api_comm_iflush_buffer(struct comm *comm, MPI_Request *request)
{
    *request = request_handle(send_buffer_flush(comm->send_buffer, &comm->team));
    return OK;
}

int api_session_attach_buffer(struct session *session, void *buffer, MPI_Count size)
{
    return attach(&session->send_buffer, buffer, size);
}

int api_session_detach_buffer(struct session *session, void *address, MPI_Count *size)
{
    return detach(&session->send_buffer, address, size);
}

int api_session_flush_buffer(struct session *session)
{
    return request_complete(send_buffer_flush(session->send_buffer, &comm_self->team), NULL);
}

int api_session_iflush_buffer(struct session *session, MPI_Request *request)
{
    *request = request_handle(send_buffer_flush(session->send_buffer, &comm_self->team));
    return OK;
}
