/* RDMA: reading and writing a peer's exposed memory, with no frame. Only some networks offer it, and not on every
 * route, so each user has another way that takes frames. */
#pragma once

#include "transport/exposure.h"
#include "transport/route.h"

/* Some route of this process may offer it. */
bool remote_is_offered(void);

/* A read on a route sees an earlier write on it, even before that is done. */
bool remote_reads_follow_writes(void);

/* The memory must stay mapped until the exposure has ended. Ending one that failed does nothing. */
struct exposure exposure_begin(void *start, size_t bytes, enum exposed_for use);
void exposure_end(struct exposure *exposure);

/* For a message, unless that peer is known to be unable to read it. */
struct exposure route_expose(struct route *route, void *start, size_t bytes);

struct remote_access {
    bool writes;
    void *local;
    struct remote_place place;
    size_t bytes; /* at most the route's `remote_limit` */
    /* Called during a poll, once the data is in place. It may send. A failure loses the peer instead. */
    void (*done)(void *owner);
    void *owner;
};

enum remote_outcome {
    REMOTE_BEGUN,
    REMOTE_FULL,       /* try again after a poll */
    REMOTE_CONNECTING, /* it may work once the peer has polled */
    REMOTE_REFUSED,
};

/* For a route that has a `remote_limit`. It never polls. */
enum remote_outcome route_access(struct route *route, struct remote_access access);
