/* The origin's side of active messages: sending them, and knowing when they are complete. */
#pragma once

#include "rma/active_message.h"
#include "transport/remote.h"

/* Where the reply to an active message goes: its bytes of a buffer's packed form, from `offset` on. */
struct destination {
    struct buffer data;
    size_t offset;
};

/* It finishes when its active messages are complete here and origin_let_go has been called. */
struct request *origin_request_new(struct window *window);
void origin_let_go(struct request *request);

/* Waits while another thread has reserved the target. */
static inline void origin_await_turn(const struct peer *target)
{
    if (UNLIKELY(target->is_reserved))
        WAIT_UNTIL(!target->is_reserved);
}

/* Waits until another active message may be sent. */
void origin_await_room(struct peer *target);

/* Sends an active message of that length, without waiting. `outside` is the payload of a long put, or the place for the
 * reply. `request` may be NULL. */
void origin_send(struct peer *target, struct active_message *am, size_t length, struct destination outside,
                 struct request *request);

/* Begins a read or a write by RDMA, which is then a pending operation. False if the route cannot do that now. */
bool origin_access(struct peer *target, struct remote_access access, struct request *request);

/* Sends endings, with ENDING_ANSWER if any active message so far needs it. With nothing to say it sends nothing. */
void origin_end(struct peer *target, unsigned endings);

/* Waits for the pending operations begun so far. After origin_end, they are then complete at the target too. */
void origin_await(struct peer *target);
void origin_await_all(struct window *window);

/* origin_end and origin_await. A lock that was asked for is then held. */
void origin_flush(struct peer *target);
void origin_flush_all(struct window *window);

/* Returns and forgets the error that some target has reported. */
COLD int origin_take_fault(struct window *window);
