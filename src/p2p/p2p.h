/* Sending and receiving on a team. Ranks are those of the remote group, and arguments are already checked. */
#pragma once

#include "p2p/request.h"

struct link;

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

int p2p_send(struct team *team, enum channel channel, struct buffer data, int dest, int tag);

/* `source` and `tag` may be ANY, and `status` NULL. A message longer than the buffer is ERR_TRUNCATE. */
int p2p_recv(struct team *team, enum channel channel, struct buffer data, int source, int tag, struct status *status);

/* Waits for a request that is not persistent, frees it and returns its error. `status` may be NULL. */
int p2p_complete(struct request *request, struct status *status);
