/* Where this process puts the bodies that do not fit a cell, whichever rank they are for. A body's place is on loan to
 * its reader until that has consumed the frame.
 *
 * Readers that are away could hold the whole pool, and must not hold up the frames for others. So one reader can hold
 * only part of it, and each reader has a spare body of its own, for any writer that it owes nothing and whose pool is
 * full. It then takes two faults to hold a writer up: such readers, and another writer that has stopped in the spare.
 */
#pragma once

#include "transport/route.h"

enum { POOL_BLOCK = 4096, POOL_BLOCKS_MOST = 256 };

void pool_open(void);

/* Room for the body of the route's next frame, or NULL. `span` is a whole number of cache lines. */
uint8_t *pool_take(struct route *route, uint32_t span);
bool pool_has_room(struct route *route, uint32_t span);

/* Takes a run of blocks from the upper half, for as long as the caller likes. Returns its offset, or -1. */
int pool_set_aside(uint32_t blocks);
void pool_put_back(uint32_t at, uint32_t blocks);

/* Asks every reader that holds some of the pool to say when it has polled. */
void pool_ask_for_room(void);

/* For a moment to spare: takes the lines of the route's next such body out of the readers' caches. */
void pool_make_ready(const struct route *route, uint32_t span);

/* So that many blocked routes do not each look at every reader, a refusal stands until this is cleared by a poll. */
extern struct pool_refusal {
    uint32_t span; /* the shortest that did not fit, or 0 */
    bool readers_asked;
} pool_refusal;
