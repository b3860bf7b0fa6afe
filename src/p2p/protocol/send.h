/* Sending. A short message on a quiet link is written to its route inline, with no request. */
#pragma once

#include "p2p/protocol/eager.h"
#include "p2p/protocol/select.h"

extern const struct request_kind send_kind;

/* Where a message goes, and what it will be matched by. */
struct address {
    int process;
    struct envelope envelope;
};

INLINE struct address address_in(const struct team *team, enum channel channel, int dest, int tag)
{
    const struct rank_map *map = channel == CHANNEL_COLLECTIVE ? &team->local : &team->remote;

    return (struct address){rank_map_process(map, dest), {team->context + channel, team->rank, tag}};
}

/* What an unexpected message takes at its receiver, beside its data. */
enum { MESSAGE_OVERHEAD = 192 };

/* A standard send, if it can complete here and now. */
INLINE bool send_at_once(struct link *link, struct envelope envelope, struct buffer data, enum flush_mode flush)
{
    size_t bytes = buffer_bytes(data);

    if (UNLIKELY(bytes >= always_eager_below || link->allowance <= 0))
        return false;
    link->allowance -= (int64_t)bytes + MESSAGE_OVERHEAD;
    return eager_put(link, envelope, data, bytes, flush);
}

/* The same, but only where eager_repeat will do. */
INLINE bool send_repeat(struct address to, struct buffer data)
{
    struct link *link = process_table.links[to.process];
    size_t bytes = buffer_bytes(data);

    if (UNLIKELY(!link || bytes > COPIED_INLINE || bytes >= always_eager_below || link->allowance <= 0 ||
                 !buffer_is_direct(data) || !eager_repeat(link, to.envelope, buffer_start(data), bytes)))
        return false;
    link->allowance -= (int64_t)bytes + MESSAGE_OVERHEAD;
    return true;
}

/* The same for a message that its receiver should act on even while it is outside MPI. */
INLINE bool send_urgently(struct address to, struct buffer data, enum flush_mode flush)
{
    struct link *link = link_to(to.process);

    if (!send_at_once(link, to.envelope, data, flush))
        return false;
    route_urge(&link->route);
    return true;
}

/* An active request that send_start has yet to set going. */
struct request *send_new(struct team *team, struct address to, struct buffer data, enum send_mode mode);
int send_start(struct request *send);

/* Both of those. */
struct request *send_post(struct team *team, struct address to, struct buffer data, enum send_mode mode);

/* It may return request_sent. */
INLINE struct request *send_begin(struct team *team, struct address to, struct buffer data, enum send_mode mode,
                                  enum flush_mode flush)
{
    if (LIKELY(mode == SEND_STANDARD && send_at_once(link_to(to.process), to.envelope, data, flush)))
        return &request_sent;
    return send_post(team, to, data, mode);
}
