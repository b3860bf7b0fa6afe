/* The origin's side of orders: sending them, and knowing when they are complete. */
#pragma once

#include "rma/order.h"

/* Where the reply to an order goes: its bytes of a buffer's packed form, from `offset` on. */
struct destination {
    struct buffer data;
    size_t offset;
};

/* An active request, which finishes when the orders sent with it are complete here and origin_let_go has been called.
 */
struct request *origin_request_new(struct window *window);
void origin_let_go(struct request *request);

/* Waits until another order may be sent. */
void origin_await_room(struct peer *target);

/* Sends an order of that length, without waiting. `outside` is the payload of a long put, or the place for the reply.
 * `request` may be NULL. */
void origin_send(struct peer *target, struct order *order, size_t length, struct destination outside,
                 struct request *request);

/* Sends endings, with ENDING_ANSWER if any order so far needs it. With nothing to say it sends nothing. */
void origin_end(struct peer *target, unsigned endings);

/* Waits for the errands begun so far. After origin_end, those operations are then complete at the target too. */
void origin_await(struct peer *target);
void origin_await_all(struct window *window);

/* origin_end and origin_await. A lock that was ordered is then held. */
void origin_flush(struct peer *target);
void origin_flush_all(struct window *window);

/* Returns and forgets the error that some target has reported. */
COLD int origin_take_fault(struct window *window);
