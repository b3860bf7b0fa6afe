/* A connection is a stream of frames to and from one process, over a network. It is made when it is first used.
 *
 * Frames gather in it until they are pushed. What the network does not take at once leaves the connection stalled, and
 * follows by itself, during polls, together with any frames added meanwhile.
 *
 * It is never closed, since MPI may be opened again. A process takes leave instead: once the peer has heard that, or
 * has taken leave too, this one may vanish without losing anything or being missed. Frames for a peer that has
 * vanished so are dropped. */
#pragma once

#include "base/list.h"
#include "boot/boot.h"
#include "transport/stream/framing.h"

/* How long a lent body stays as it is: while the connection is stalled, or until the peer is known to have it. */
enum loan { LOAN_UNTIL_SENT, LOAN_UNTIL_RECEIVED };

struct connection {
    struct list all;
    int process;
    bool stalled;
    bool used;         /* the peer knows of it */
    bool gone;         /* the peer is known to have vanished */
    bool taking_leave; /* until the next frame */
    bool mark_owed;    /* the peer has yet to be told of `taking_leave` */
    uint8_t leaves;    /* how many were taken */

    /* What is still to be sent: bytes[start..end), then the lent body. With nothing to send it has no buffer. */
    uint8_t *bytes;
    size_t start, end, capacity;
    struct iovec lent;
    enum loan loan;

    struct decoder decoder;
};

struct connection *connection_to(int process);

/* A frame counts as written as soon as it is reserved. */
struct frame connection_reserve(struct connection *connection, size_t header_bytes, size_t body_bytes);

/* As reserve, but the body is sent from where it lies. Push it at once. */
uint8_t *connection_lend(struct connection *connection, size_t header_bytes, const void *body, size_t body_bytes,
                         enum loan loan);

void connection_push(struct connection *connection);

static inline size_t connection_unsent(const struct connection *connection)
{
    return connection->end - connection->start + connection->lent.iov_len;
}

/* For the networks: */

extern struct list connections;

void connections_open(const struct frame_sink *frames);

/* That many of the unsent bytes have left. */
void connection_advance(struct connection *connection, size_t bytes);

#define SENSELESS_FRAME "it sent a frame that makes no sense"

/* That many bytes have been put in the decoder's room. False if the connection is lost by them. */
bool connection_take(struct connection *connection, size_t bytes);

/* Forgets what is unsent, as for a peer that is gone, and gives the buffer back. */
void connection_drop(struct connection *connection);

/* What the peer has published under that key. */
void connection_fetch_business_card(const struct connection *connection, const char *key, char card[BOOT_VALUE_LIMIT]);

/* Marks the peer as gone, and tells the sink once. */
COLD void connection_lose(struct connection *connection, bool holds_buffers, const char *host, const char *cause);

/* Ends the job, for a program's buffer that the kernel cannot reach. */
COLD _Noreturn void connection_fail_for_buffer(const struct connection *connection, bool sending);

/* The peer's vanishing would be no failure. */
static inline bool connection_may_break(const struct connection *connection)
{
    return connection->taking_leave || connection->decoder.ended;
}
