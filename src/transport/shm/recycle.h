/* Recycled bodies. A reader has the lines of a body in its own cache, so it writes to them faster than to any others.
 * While long messages go both ways, the two ranks therefore pass the same blocks back and forth, and each line crosses
 * between the cores once for each message, not twice.
 *
 * Such blocks are set aside in the pool of the rank that first wrote them. From then on they belong to whichever of the
 * pair read them last, until that one releases them. A rank that is away can so keep half of a peer's pool at most. */
#pragma once

#include "transport/route.h"

/* The shortest body that is recycled. */
enum { RECYCLED_LEAST = 4 << 10 };

struct recycled {
    uint32_t line;  /* from the start of the segment */
    uint8_t blocks; /* 0 for none */
};

void recycling_open(void);

/* Room for the body of the route's next frame, which then belongs to its reader. */
struct recycled recycled_take(struct route *route, uint32_t span);

/* After reading a long body, which has no blocks unless it is a recycled one. */
void recycled_keep(int writer, struct recycled body, uint32_t span);

/* Gives back all that this rank holds, as some peer has asked. */
void recycled_release_all(void);

/* For the pool, when it is short of room. Only a call that is `urgent` is sure to ask for any back. */
void recycled_recall(bool urgent);
