/* Making connections: dialling peers, and answering those that dial. */
#pragma once

#include "transport/tcp/business_card.h"
#include "transport/tcp/peer.h"

/* A listener that is flooded by strangers drops its oldest callers, and then a rank has to call again. */
enum { REDIAL_LIMIT = 100 };

/* Listens on a port that GODWIT_PORTS allows, and puts that and the addresses in the business card. Unless
 * `for_other_hosts`, only loopback is open. */
int listener_open(bool for_other_hosts, struct business_card *card, int *listener);

/* A socket that has begun to connect, or -1 with errno set. */
int socket_dial(const struct in6_addr *address, int port);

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
