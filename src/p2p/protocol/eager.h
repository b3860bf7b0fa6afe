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

/* The same for the commonest message: a few bytes under the envelope that the link had last. It makes no call, and so
 * few stores that those of several messages can wait for their cache lines together. */
INLINE bool eager_repeat(struct link *link, struct envelope envelope, const void *data, size_t bytes)
{
    uint8_t slot = link->sent.latest;

    if (UNLIKELY(!envelope_equal(link->sent.slots[slot], envelope) || settings.header_cache == SETTING_OFF ||
                 !route_has_quick_room(&link->route, 1, bytes) || tally.is_on))
        return false;

    struct frame frame = route_reserve(&link->route, 1, bytes);

    *frame.header = FRAME_EAGER_CACHED + slot;
    copy_short(frame.body, data, bytes);
    stats.messages_sent++;
    stats.packets_sent++;
    stats.header_bytes_sent++;
    stats.payload_bytes_sent += bytes;
    stats.header_cache_hits++;
    progress.frames_sent++;
    route_commit(&link->route, frame);
    return true;
}

send_step eager_send;
