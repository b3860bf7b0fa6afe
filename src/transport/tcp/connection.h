/* A connection, as the files of this folder see it. */
#pragma once

#include "base/list.h"
#include "transport/network.h"
#include "transport/tcp/framing.h"
#include "transport/tcp/watch.h"

struct connection {
    struct watch socket;
    struct list all;
    int process;
    enum { CONNECTION_UNUSED, CONNECTION_OPENING, CONNECTION_OPEN, CONNECTION_GONE } state;
    struct dial *dial; /* while this side is dialling */

    /* What is still to be sent: bytes[start..end), then the lent body. */
    uint8_t *bytes;
    size_t start, end;
    struct iovec lent;
    bool stalled, awaits_room;
    bool taking_leave;   /* the end of the stream is written, and later frames are dropped */
    bool unacknowledged; /* the kernel may hold bytes that the peer has not acknowledged */

    struct decoder *decoder;
};

void connections_open(const struct frame_sink *frames);

/* Takes over a socket whose handshake is done. */
void connection_establish(struct connection *connection, int socket);

/* Ends the job, naming both sides. */
COLD PRINTF(2, 3) _Noreturn void connection_fail(const struct connection *connection, const char *format, ...);

/* Looks for peers that have stopped answering. */
void connections_check(void);

void connections_close(void);

/* The socket's options, which make it fail if the peer falls silent while nothing is being sent. */
void socket_configure(int socket);
