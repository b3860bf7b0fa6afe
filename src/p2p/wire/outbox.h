/* Writing frames, and keeping those that find no room until there is some. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/wire/link.h"

/* Writes a frame whose body is the first `bytes` of `data`. False if there is no room. */
bool outbox_put_control(struct link *link, const struct control *header, struct buffer data, size_t bytes, bool urgent);

/* Nothing that must stay in order waits on the link. */
static inline bool outbox_in_order(const struct link *link)
{
    return list_empty(&link->controls) && list_empty(&link->backlog);
}

/* Each of these writes what it can at once and never polls, so a frame's handler may call them. A send
 * goes on by its `advance`. */
void outbox_add_control(struct link *link, struct control header, bool urgent);
void outbox_add_send(struct request *send);
void outbox_add_stream(struct request *send);

/* For a link that has something waiting, in a list of its own or in its route. */
void outbox_keep_busy(struct link *link);

/* False if nothing left. */
bool outbox_flush(void);
bool outbox_busy(void);

/* True if something could leave now. Otherwise the peers will say when. */
bool outbox_await_room(void);

/* Nothing waits to leave, except for peers that have closed. */
bool outbox_settled(void);
