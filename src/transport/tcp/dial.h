/* Making connections: dialling peers, and answering those that dial. */
#pragma once

#include "transport/tcp/handshake.h"
#include "transport/tcp/peer.h"

/* A socket in the middle of its handshake. */
struct caller {
    struct watch socket;
    struct list node;
    size_t count; /* of bytes received */
    struct hello received;
};

/* Reads towards `wanted` bytes. Returns EAGAIN until it has them, then OK; or an errno value. */
int caller_read(struct caller *caller, size_t wanted);

/* An errno value, or OK. A fresh socket always has room for a handshake. */
int caller_write(struct caller *caller, const void *bytes, size_t count);

/* Frees it, and returns its socket. */
int caller_release(struct caller *caller);

void dial_begin(struct peer *peer);

/* This side has sent its hello, so the peer may already have welcomed it. */
bool dial_committed(const struct peer *peer);
void dial_end(struct peer *peer);

/* Tries further addresses, and gives up on peers that none leads to. */
void dials_tick(void);
