/* A pipe that runs through a connection. The sending end reads a descriptor, and the receiving end writes to one.
 *
 * The sender stays within a window of what the receiver has passed on. So a connection can always be read, and a
 * stalled reader holds back neither heartbeats nor the other tunnels. */
#pragma once

#include "cmd/mpiexec/connection.h"

/* Numbered like the standard descriptors. */
enum { TUNNEL_INPUT, TUNNEL_OUTPUT, TUNNEL_ERRORS, TUNNEL_COUNT };

struct tunnel {
    struct connection *connection;
    int number;
    int fd; /* -1 if unused or finished */
    bool sends, has_ended;
    int64_t in_flight; /* of a sender */
    struct text queue; /* of a receiver */
};

/* Takes MESSAGE_DATA, MESSAGE_TAKEN and MESSAGE_REFUSED. */
void tunnel_handle(struct tunnel *tunnel, const struct message *message);

/* The other end is gone. A receiver still passes on what it has. */
void tunnel_end(struct tunnel *tunnel);

/* Tells the loop what it waits for. */
void tunnel_watch(struct tunnel *tunnel);
