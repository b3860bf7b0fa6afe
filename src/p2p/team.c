#include "p2p/team.h"

#include "base/error.h"
#include "boot/boot.h"
#include "transport/segment.h"

/* The rest of a context's bits hold its maker. */
enum { COUNT_BITS = 40 };

uint64_t context_new(void)
{
    static uint64_t latest = CONTEXT_SELF;

    latest += CHANNELS;
    if (latest >> COUNT_BITS)
        error_fatal("this rank has made 2^38 communicators, which is the limit. Reuse them.");
    return (uint64_t)job.rank << COUNT_BITS | latest;
}

void team_place(struct team *team)
{
    team->crowded = job.node_count == 1 && segment_crowded();
}
