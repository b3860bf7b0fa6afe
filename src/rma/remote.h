/* Operations on unmapped memory by RDMA, which need nothing of the target's CPU. Each is a way of doing what an active
 * message would, so any case that does not suit is left to those: gaps, dynamic windows, and places out of range.
 *
 * A put is a remote write and a get a remote read. No adapter promises that its atomics are atomic against
 * a CPU's, so an accumulate is a message, unless an exclusive lock keeps every other rank out. */
#pragma once

#include "rma/access.h"

/* What each rank tells all the others. */
struct remote_window {
    struct remote_place memory, flags; /* an address is 0 if that is not exposed */
    int64_t size, unit;
};

/* Collective. */
int remote_open(struct window *window);
void remote_close(struct window *window);

/* For an access of that many bytes, whose target buffer is one run, in a window that has `remotes`. False if it must be
 * an active message. */
bool remote_access_try(struct peer *target, const struct access *access, size_t bytes);
