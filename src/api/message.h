/* The arguments that describe one end of a message. */
#pragma once

#include "api/request.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"

struct sending {
    struct comm *comm;
    struct buffer data;
    bool to_nobody;
    struct address to;
};

struct receiving {
    struct comm *comm;
    struct buffer data;
    bool from_nobody;
    struct envelope wanted;
};

COLD void arg_explain_rank(const struct comm *comm, const char *role, int rank);

INLINE bool rank_exists(const struct comm *comm, int rank)
{
    return (unsigned)rank < (unsigned)comm->team.remote.size;
}

INLINE int arg_tag(int tag)
{
    if (LIKELY((unsigned)tag <= (unsigned)matcher.largest_tag))
        return OK;
    return FAIL(ERR_TAG, "the tag %d is %s. Use one from 0 to MPI_TAG_UB.", tag, tag < 0 ? "negative" : "too large");
}

INLINE int arg_sending(const void *buf, MPI_Count count, MPI_Datatype type, int dest, int tag, MPI_Comm handle,
                       struct sending *send)
{
    TRY(arg_comm(handle, &send->comm));
    TRY(arg_buffer(buf, count, type, &send->data));
    TRY(arg_tag(tag));
    send->to_nobody = UNLIKELY(!rank_exists(send->comm, dest));
    if (send->to_nobody && dest != MPI_PROC_NULL)
        return arg_explain_rank(send->comm, "destination", dest), ERR_RANK;
    send->to = send->to_nobody ? (struct address){0} : address_in(&send->comm->team, CHANNEL_USER, dest, tag);
    return OK;
}

/* All but the buffer. */
INLINE int arg_wanted(int source, int tag, MPI_Comm handle, struct receiving *receive)
{
    TRY(arg_comm(handle, &receive->comm));
    if (tag == MPI_ANY_TAG)
        tag = ANY;
    else
        TRY(arg_tag(tag));
    receive->from_nobody = false;
    if (UNLIKELY(!rank_exists(receive->comm, source))) {
        receive->from_nobody = source == MPI_PROC_NULL;
        if (source != MPI_ANY_SOURCE && source != MPI_PROC_NULL)
            return arg_explain_rank(receive->comm, "source", source), ERR_RANK;
        source = ANY;
    }
    receive->wanted = envelope_wanted(&receive->comm->team, CHANNEL_USER, source, tag);
    return OK;
}

INLINE int arg_receiving(void *buf, MPI_Count count, MPI_Datatype type, int source, int tag, MPI_Comm handle,
                         struct receiving *receive)
{
    TRY(arg_wanted(source, tag, handle, receive));
    return arg_buffer(buf, count, type, &receive->data);
}

INLINE struct request *sending_begin(const struct sending *send, enum send_mode mode, enum flush_mode flush)
{
    return UNLIKELY(send->to_nobody) ? &request_sent : send_begin(&send->comm->team, send->to, send->data, mode, flush);
}

INLINE struct request *receiving_begin(const struct receiving *receive)
{
    struct team *team = &receive->comm->team;

    return UNLIKELY(receive->from_nobody) ? request_for_nobody(team, false)
                                          : receive_begin(team, receive->wanted, receive->data);
}
