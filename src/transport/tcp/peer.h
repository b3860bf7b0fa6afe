/* A connection over TCP, as the files of this folder see it. */
#pragma once

#include "transport/stream/connection.h"
#include "transport/tcp/watch.h"

struct peer {
    struct connection connection;
    struct watch socket;
    enum { PEER_UNUSED, PEER_OPENING, PEER_OPEN, PEER_GONE } state;
    struct dial *dial; /* while this side is dialling */
    int write_error;
    int batch;          /* the socket counts as readable only with this many bytes; 0 for any */
    bool batch_is_late; /* a tick has passed since the last read */
    bool shuns_batches;
    bool awaits_room;
    bool unacknowledged; /* the kernel may hold bytes that the peer has not acknowledged */
};

static inline struct peer *peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct peer, connection);
}

/* Takes over a socket whose handshake is done. */
void peer_establish(struct peer *peer, int socket);

COLD void peer_lose(struct peer *peer, const char *cause, const char *remedy);
COLD void peer_fail(struct connection *connection, const char *cause);
void peer_push(struct connection *connection);
bool peers_poll(bool sweep);

/* Looks for peers that have stopped answering. */
void peers_check(void);

/* The socket's options, which make it fail if the peer falls silent while nothing is being sent. */
void socket_configure(int socket);
