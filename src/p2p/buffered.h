/* Buffered sends. The attached memory only sets the budget: each copy is allocated by itself, so no order of sends
 * can fragment the buffer, and a message needs no more of it than its own length. */
#pragma once

#include "p2p/protocol/send.h"

#define SEND_BUFFER_UNLIMITED SIZE_MAX

struct send_buffer {
    void *address; /* to give back */
    size_t size, used;
    struct list copies; /* oldest first, with the flushes that wait for those before them */
};

struct send_buffer *send_buffer_new(void *address, size_t size);

/* ERR_BUFFER if it does not fit. */
int send_buffer_send(struct send_buffer *buffer, struct team *team, struct address to, struct buffer data);

/* It is the send of a copy that has not left yet. */
bool request_is_buffered(const struct request *request);

/* A request that is done when all that the buffer now holds has left. `buffer` may be NULL. */
struct request *send_buffer_flush(struct send_buffer *buffer, struct team *team);
