/* Partitioned sends and receives: persistent requests whose buffer is handed over, and arrives, in parts. */
#pragma once

#include "p2p/core/request.h"

/* An inactive request. `data` is the whole buffer, and its count a multiple of `partitions`. `peer` may be NOBODY. */
int partitioned_new(struct team *team, bool sending, struct buffer data, int partitions, int peer, int tag,
                    struct request **request);

/* 0 for a request of another kind. */
int partitioned_count(const struct request *request);

/* The peer and the tag that the program gave, with the peer as the source even of a send. */
struct envelope partitioned_envelope(const struct request *request);

/* Sets off `count` partitions of a send. It fails if that has not been started, or if one was ready already. */
int partitioned_ready(struct request *send, int first, int count);

bool partitioned_arrived(const struct request *receive, int partition);
