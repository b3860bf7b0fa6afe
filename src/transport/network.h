/* The transport between nodes, which is TCP. A connection is made when it is first written to.
 *
 * Frames gather in a connection until they are pushed. What the network does not take at once leaves the connection
 * stalled, and follows by itself, during polls, together with any frames added meanwhile. */
#pragma once

#include "transport/frame.h"

struct connection;

/* Before the job's first fence: listens, and publishes how to reach this process. */
int network_listen(void);
void network_start(const struct frame_sink *sink);

/* Returns when each peer has taken leave too, so that nothing sent is lost. */
void network_close(void);

/* False if nothing happened. */
bool network_poll(void);

/* Most polls read only the busiest connection. This makes the next one look at all. */
void network_sweep_next(void);

/* Readable whenever a poll has something to do. Any thread may watch it. */
int network_descriptor(void);

struct connection *connection_to(int process);

/* A frame counts as written as soon as it is reserved. */
struct frame connection_reserve(struct connection *connection, size_t head_bytes, size_t body_bytes);

/* As reserve, but the body is sent from where it lies, and must stay there for as long as the connection is stalled.
 * Push it at once. */
uint8_t *connection_lend(struct connection *connection, size_t head_bytes, const void *body, size_t body_bytes);

void connection_push(struct connection *connection);
bool connection_stalled(const struct connection *connection);
size_t connection_unsent(const struct connection *connection);
