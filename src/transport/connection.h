/* A connection is a stream of frames to and from one process, over a network. It is made when it is first used.
 *
 * Frames gather in it until they are pushed. What the network does not take at once leaves the connection stalled, and
 * follows by itself, during polls, together with any frames added meanwhile. */
#pragma once

#include "base/list.h"
#include "transport/framing.h"

struct connection {
    struct list all;
    int process;
    bool stalled;
    bool taking_leave; /* the end of the stream is written, and later frames are dropped */

    /* What is still to be sent: bytes[start..end), then the lent body. */
    uint8_t *bytes;
    size_t start, end;
    struct iovec lent;

    struct decoder *decoder;
};

struct connection *connection_to(int process);

/* A frame counts as written as soon as it is reserved. */
struct frame connection_reserve(struct connection *connection, size_t head_bytes, size_t body_bytes);

/* As reserve, but the body is sent from where it lies, and must stay there for as long as the connection is stalled.
 * Push it at once. */
uint8_t *connection_lend(struct connection *connection, size_t head_bytes, const void *body, size_t body_bytes);

void connection_push(struct connection *connection);

static inline size_t connection_unsent(const struct connection *connection)
{
    return connection->end - connection->start + connection->lent.iov_len;
}

/* For the networks: */

extern struct list connections;

void connections_open(const struct frame_sink *frames);
void connections_free(void);

/* That many of the unsent bytes have left. */
void connection_advance(struct connection *connection, size_t bytes);

/* That many bytes have been put in the decoder's room. False if they make no sense. */
bool connection_take(struct connection *connection, size_t bytes);

/* Writes the end of the stream, and pushes it. */
void connection_end(struct connection *connection);

/* The peer's stream has ended, and all of this one has left. */
bool connection_parted(const struct connection *connection);
