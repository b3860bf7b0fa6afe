/* The shared-memory transport, as transport.c and its own two halves see it. */
#pragma once

#include "transport/route.h"

/* A body up to this long is fetched all at once by the reader, and its writer makes ready for another like it. */
enum { MEDIUM_BODY = 8 << 10 };

/* Between cores that share no cache, a reader that has had bodies this short one after another polls the lines of the
 * next along with its cell, and the writer asks for them all at once. They then cross together. */
enum { SHORT_BODY = 512 };

/* What this process has written since it last polled. */
extern struct shm_writing {
    bool in_burst; /* it has begun a batch of cells */
    /* The rest lasts until a poll finds nothing. That is a moment to make ready for more of the same. */
    struct route *burst_route;
    uint32_t burst_cells;
    const struct route *medium_route;
    uint32_t medium_span; /* of the last medium body */
} shm_writing;

/* After the segment. Routes must then be opened again. */
void shm_open_routes(void);
void shm_open_inlets(void);

void shm_route_open(struct route *route, int process);
bool shm_poll(frame_handler *deliver);

/* Takes the lines for another burst like the last out of its reader's cache. */
void shm_prepare_burst(void);

/* Before a poll that is likely to find frames from many writers, so that their lines come at once. */
void shm_prefetch_frames(void);

/* A poll would find a frame. It needs no lock. */
bool shm_has_frame(void);

/* Some writer may be committing frames with no fence. */
bool shm_has_private_rings(void);

/* Gives back the private rings that their readers have recalled, if they are idle. */
void shm_answer_recalls(void);

static inline void route_look_at_reader(struct route *route)
{
    route->consumed = ACQUIRE(*route->consumed_word);
}

/* Counts a body towards the next measurement. True if the peer's core seems to share no cache with this one. */
bool route_gauge(struct route *route, size_t body_bytes);

/* After reading a body. See struct beacon. */
void beacon_tick(void);

/* Lets the job's other ranks make single copies where Yama confines them. */
void single_copies_admit(void);
