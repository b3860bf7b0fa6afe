/* Eager: the whole message in one frame, under a header from the link's cache. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/body.h"
#include "p2p/wire/link.h"

/* False if there is no room. */
INLINE bool eager_put(struct link *link, struct envelope envelope, struct buffer data, size_t bytes,
                      enum flush_mode flush)
{
    unsigned choice = header_choose(&link->sent, envelope);
    size_t header_bytes = header_length(choice);
    struct frame frame = route_reserve(&link->route, header_bytes, bytes);

    if (UNLIKELY(!frame.header))
        return false;
    header_write(&link->sent, choice, envelope, frame.header);
    body_load(&link->route, frame.body, data, 0, bytes);
    link_commit(link, frame, header_bytes, bytes, flush);
    link_count_message(link, bytes);
    return true;
}

send_step eager_send;
