/* Writing frames, and keeping those that find no room until there is some. */
#pragma once

#include "base/settings.h"
#include "p2p/core/request.h"
#include "p2p/wire/body.h"
#include "p2p/wire/link.h"

/* The longest message that is copied into one frame. */
static inline size_t eager_limit(void)
{
    return settings.eager_limit == SETTING_AUTO ? 16 << 10 : (size_t)settings.eager_limit;
}

/* False if there is no room. */
INLINE bool outbox_put_eager(struct link *link, struct envelope envelope, struct buffer data, size_t bytes,
                             enum haste haste)
{
    unsigned choice = header_choose(&link->sent, envelope);
    size_t head_bytes = header_bytes(choice);
    struct frame frame = route_reserve(&link->route, head_bytes, bytes);

    if (UNLIKELY(!frame.head))
        return false;
    header_write(&link->sent, choice, envelope, frame.head);
    payload_load(data, 0, frame.body, bytes);
    link_commit(link, frame, head_bytes, bytes, haste);
    stats.messages_sent++;
    tally_message(link->process, bytes);
    return true;
}

/* Nothing that must stay in order waits on the link. */
static inline bool outbox_in_order(const struct link *link)
{
    return list_empty(&link->notes) && list_empty(&link->backlog);
}

/* Each of these writes what it can at once and never polls, so a frame's handler may call them. */
void outbox_add_note(struct link *link, struct control head, bool urgent);
void outbox_add_send(struct request *send);
void outbox_add_stream(struct request *send);

/* For a link that has something waiting, in a list of its own or in its connection. */
void outbox_keep_busy(struct link *link);

/* False if nothing left. */
bool outbox_flush(void);
bool outbox_busy(void);

/* True if something could leave now. Otherwise the peers will say when. */
bool outbox_await_room(void);

/* Nothing waits to leave, except for peers that have closed. */
bool outbox_settled(void);
