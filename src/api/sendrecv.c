/* A send and a receive as one operation. */
#include "api/message.h"
#include "base/memory.h"

/* What a request for both owns. */
struct exchange {
    struct request *whole;
    struct request *send, *receive; /* NULL once finished */
    char *copy;                     /* of the outgoing data, where the incoming replaces it */
};

static void half_finished(struct request *half)
{
    struct exchange *exchange = half->owner;

    if (half == exchange->receive) {
        exchange->whole->status = half->status;
        exchange->receive = NULL;
    } else {
        exchange->send = NULL;
    }
    request_free(half);
    if (!exchange->send && !exchange->receive)
        request_finish(exchange->whole);
}

static void adopt(struct exchange *exchange, struct request *half)
{
    half->owner = exchange;
    if (half->state == REQUEST_DONE)
        half_finished(half);
    else
        half->finished = half_finished;
}

static void release(struct request *whole)
{
    struct exchange *exchange = whole->owner;

    free(exchange->copy);
    free(exchange);
}

static struct request *exchange_begin(const struct sending *send, const struct receiving *receive, char *copy)
{
    /* It cannot be cancelled, since one half might be and the other not. */
    static const struct request_kind kind = {.release = release};
    struct exchange *exchange = NEW(struct exchange);
    struct request *whole = request_new(&kind, &send->comm->team, buffer_of_bytes(NULL, 0));
    struct request *incoming = receiving_begin(receive), *outgoing = sending_begin(send, SEND_STANDARD, FLUSH_NOW);

    *exchange = (struct exchange){whole, outgoing == &request_sent ? NULL : outgoing, incoming, copy};
    whole->owner = exchange;
    if (exchange->send)
        adopt(exchange, outgoing);
    adopt(exchange, incoming);
    return whole;
}

int api_sendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
                 MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm, MPI_Status *status)
{
    struct sending send;
    struct receiving receive;

    TRY(arg_sending(sendbuf, sendcount, sendtype, dest, sendtag, comm, &send));
    TRY(arg_receiving(recvbuf, recvcount, recvtype, source, recvtag, comm, &receive));

    struct request *incoming = receiving_begin(&receive), *outgoing = sending_begin(&send, SEND_STANDARD, FLUSH_NOW);

    if (outgoing != &request_sent)
        request_complete(outgoing, NULL);
    return request_complete(incoming, status);
}

int api_isendrecv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, int dest, int sendtag, void *recvbuf,
                  MPI_Count recvcount, MPI_Datatype recvtype, int source, int recvtag, MPI_Comm comm,
                  MPI_Request *request)
{
    struct sending send;
    struct receiving receive;

    TRY(arg_sending(sendbuf, sendcount, sendtype, dest, sendtag, comm, &send));
    TRY(arg_receiving(recvbuf, recvcount, recvtype, source, recvtag, comm, &receive));
    *request = request_handle(exchange_begin(&send, &receive, NULL));
    return OK;
}

static int replacement_begin(void *buf, MPI_Count count, MPI_Datatype type, int dest, int sendtag, int source,
                             int recvtag, MPI_Comm comm, struct request **request)
{
    struct sending send;
    struct receiving receive;

    TRY(arg_sending(buf, count, type, dest, sendtag, comm, &send));
    TRY(arg_receiving(buf, count, type, source, recvtag, comm, &receive));

    size_t bytes = send.to_nobody ? 0 : buffer_bytes(send.data);
    char *copy = malloc(MAX(bytes, 1));

    if (!copy)
        return FAIL(ERR_NO_MEM, "no memory for a copy of the %zu bytes to send. Use MPI_Sendrecv with two buffers.",
                    bytes);
    buffer_read(send.data, 0, copy, bytes);
    send.data = buffer_of_bytes(copy, bytes);
    *request = exchange_begin(&send, &receive, copy);
    return OK;
}

int api_sendrecv_replace(void *buf, MPI_Count count, MPI_Datatype type, int dest, int sendtag, int source, int recvtag,
                         MPI_Comm comm, MPI_Status *status)
{
    struct request *whole;

    TRY(replacement_begin(buf, count, type, dest, sendtag, source, recvtag, comm, &whole));
    return request_complete(whole, status);
}

int api_isendrecv_replace(void *buf, MPI_Count count, MPI_Datatype type, int dest, int sendtag, int source, int recvtag,
                          MPI_Comm comm, MPI_Request *request)
{
    struct request *whole;

    TRY(replacement_begin(buf, count, type, dest, sendtag, source, recvtag, comm, &whole));
    *request = request_handle(whole);
    return OK;
}
