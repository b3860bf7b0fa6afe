/* Sends in standard, synchronous and ready mode. A ready send is a standard one. */
#include "api/message.h"

void arg_explain_rank(const struct comm *comm, const char *role, int rank)
{
    error_explain("the %s %d is not a rank of %s%s. Use one from 0 to %d, or MPI_PROC_NULL.", role, rank,
                  comm->team.inter ? "the remote group of " : "", comm_label(comm), comm->team.remote.size - 1);
}

static OUT_OF_LINE int send_complete(struct request *request)
{
    return request_complete(request, NULL);
}

INLINE int send_blocking(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                         enum send_mode mode)
{
    struct sending send;

    TRY(arg_sending(buf, count, type, dest, tag, comm, &send));

    struct request *request = sending_begin(&send, mode, FLUSH_NOW);

    coalesce_end_bursts();
    return LIKELY(request == &request_sent) ? OK : send_complete(request);
}

INLINE int send_nonblocking(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                            enum send_mode mode, MPI_Request *request)
{
    struct sending send;

    TRY(arg_sending(buf, count, type, dest, tag, comm, &send));
    *request = request_handle(sending_begin(&send, mode, FLUSH_BURST));
    return OK;
}

static int send_persistent(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                           enum send_mode mode, MPI_Request *request)
{
    struct sending send;

    TRY(arg_sending(buf, count, type, dest, tag, comm, &send));
    *request = request_handle(send.to_nobody ? request_for_nobody(&send.comm->team, true)
                                             : request_persist(send_new(&send.comm->team, send.to, send.data, mode)));
    return OK;
}

int api_send(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    return send_blocking(buf, count, type, dest, tag, comm, SEND_STANDARD);
}

int api_ssend(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm)
{
    return send_blocking(buf, count, type, dest, tag, comm, SEND_SYNCHRONOUS);
}

/* Its arguments fit registers, so that its caller stores none of them on the way to send_repeat. */
static OUT_OF_LINE struct request *isend_begin(struct comm *comm, int dest, int tag, void *base, int64_t count,
                                               struct datatype *type)
{
    struct team *team = &comm->team;

    return send_begin(team, address_in(team, CHANNEL_USER, dest, tag), (struct buffer){base, count, type},
                      SEND_STANDARD, FLUSH_BURST);
}

int api_isend(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    struct sending send;

    TRY(arg_sending(buf, count, type, dest, tag, comm, &send));
    *request = request_handle(send.to_nobody || send_repeat(send.to, send.data)
                                  ? &request_sent
                                  : isend_begin(send.comm, dest, tag, send.data.base, send.data.count, send.data.type));
    return OK;
}

int api_issend(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    return send_nonblocking(buf, count, type, dest, tag, comm, SEND_SYNCHRONOUS, request);
}

int api_send_init(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                  MPI_Request *request)
{
    return send_persistent(buf, count, type, dest, tag, comm, SEND_STANDARD, request);
}

int api_ssend_init(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                   MPI_Request *request)
{
    return send_persistent(buf, count, type, dest, tag, comm, SEND_SYNCHRONOUS, request);
}
