/* Coalescing: several messages in one write to a network, where a write costs microseconds. Shared memory has no use
 * for it, since a frame there costs a few stores.
 *
 * A message on a quiet link leaves at once. A nonblocking send that closely follows another on its link is held, and
 * leaves with the rest of that burst: at the next wait, test or blocking call, when enough has gathered, or at a
 * deadline that the progress thread keeps, so with no progress thread nothing is held. What has queued behind a stalled
 * route leaves together too.
 *
 * A short one-sided operation is held even on a quiet link, since the flush or unlock that completes it is a message
 * too. */
#pragma once

#include "base/atomic.h"
#include "base/list.h"

struct link;

/* How long a frame may stay before it leaves. */
enum flush_mode {
    FLUSH_NOW,
    FLUSH_BURST,  /* a nonblocking send */
    FLUSH_LATER,  /* nobody may count on it before its sender's next message or wait */
    FLUSH_QUEUED, /* its writer goes on to others, and then calls coalesce_push */
};

extern struct coalescing {
    bool bursting;
    _Atomic int64_t deadline; /* the earliest of the frames held, or 0; the progress thread reads it */
} coalescing;

/* False if the next frame would share a write with an earlier one, and that is forbidden. */
bool coalesce_admits(const struct link *link);

/* Follows each frame written on a route that coalesces. */
void coalesce_frame(struct link *link, uint8_t kind, enum flush_mode flush, size_t body_bytes);

void coalesce_push(struct link *link);
void coalesce_push_all(void);

/* For every wait, test and blocking call. */
INLINE void coalesce_end_bursts(void)
{
    if (UNLIKELY(coalescing.bursting))
        coalesce_push_all();
}
