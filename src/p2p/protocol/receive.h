/* Receiving: posting a request, and handing it the message that it matches. */
#pragma once

#include "base/error.h"
#include "p2p/match/posted.h"
#include "p2p/match/unexpected.h"
#include "p2p/protocol/matcher.h"

extern const struct request_kind receive_kind;

/* Where every frame goes. Naming it at each poll lets the compiler inline it there. */
frame_handler receive_frame;

/* Gives a request a message that is already out of the queue, and frees the message. */
void receive_message(struct request *receive, struct message *message);

/* Stores a whole message, and finishes the receive. */
void receive_take_whole(struct request *receive, const struct envelope *envelope, struct body body);

/* The oldest message that a receive would match, or NULL. If it is taken, it is no longer in the queue. */
struct message *receive_probe(const struct team *team, struct envelope wanted, bool take);

/* Returns how much of the message fits. */
INLINE size_t receive_set_status(struct request *receive, struct envelope envelope, size_t sent)
{
    size_t bytes = MIN(sent, buffer_bytes(receive->data));

    receive->status =
        (struct status){envelope.source, envelope.tag, bytes, sent, bytes < sent ? ERR_TRUNCATE : OK, false};
    return bytes;
}

/* Takes a piece of the message. Pieces of a combining receive are whole elements. */
void receive_store(struct request *receive, size_t offset, struct body body);

/* An active request that receive_start has yet to post. */
INLINE struct request *receive_new(struct team *team, struct envelope wanted, struct buffer data)
{
    struct request *receive = request_new(&receive_kind, team, data);

    receive->entry.envelope = wanted;
    receive->plain_start = buffer_start(data);
    receive->plain_room = buffer_is_direct(data) ? buffer_bytes(data) : 0;
    return receive;
}

/* False if its message has yet to come. */
INLINE bool receive_unexpected(struct request *receive)
{
    struct message *message = unexpected_find(receive->entry.envelope);

    if (LIKELY(!message))
        return false;
    match_remove(&unexpected, &message->entry);
    receive_message(receive, message);
    return true;
}

INLINE void receive_start(struct request *receive)
{
    if (matching_is_offloaded(receive->entry.envelope))
        matcher.calls->receive(receive);
    else if (!receive_unexpected(receive))
        match_add(&posted, &receive->entry);
}

/* The same for a receive with a slot's envelope. */
INLINE void receive_start_in_slot(struct request *receive)
{
    if (!receive_unexpected(receive))
        slot_fill(receive);
}

INLINE struct envelope envelope_wanted(const struct team *team, enum channel channel, int source, int tag)
{
    return (struct envelope){team->context + channel, source, tag};
}

INLINE struct request *receive_begin(struct team *team, struct envelope wanted, struct buffer data)
{
    struct request *receive = receive_new(team, wanted, data);

    receive_start(receive);
    return receive;
}
