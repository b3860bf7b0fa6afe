/* A ring carries frames to one reader, in order, from one writer or from many.
 *
 * Each frame takes one cell, a cache line that holds its stamp, its header and, if it fits, its body. The reader
 * polls the stamp of the next cell, so a short frame crosses between cores in a single line. A longer body goes
 * to the ring's body area, aligned; both ends work out its place from the lengths, so no offset is sent.
 *
 *   cells   [ stamp | lengths | header, body ][ stamp | lengths | header ][ ...
 *   bodies                                  [ body ............ ][ ...
 *
 * A writer reads `consumed` only when it has nearly used up the room that it last saw there. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

enum { RING_CELLS = 256, RING_BYTES = 512 << 10, CELL_ROOM = 57 };

/* Cores fetch cache lines in pairs, so words with different writers stay this far apart. */
enum { SHARING_DISTANCE = 2 * CACHE_LINE };

struct cell {
    _Atomic uint16_t stamp; /* the count of frames up to this one; written last */
    uint16_t body_bytes;
    uint16_t sender; /* its mailbox's index; set in the shared ring only */
    uint8_t header_bytes;
    uint8_t content[CELL_ROOM];
};

_Static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is a cache line");

/* Where the body is not in the cell, these bytes of the content are flags. */
enum {
    CELL_REWOUND = CELL_ROOM - 1,     /* it lies at the start of the area, with the rest of the last lap skipped */
    CELL_NONTEMPORAL = CELL_ROOM - 2, /* it was written with non-temporal stores */
};

/* Counts since the ring began, which wrap. */
struct ring_position {
    _Alignas(uint64_t) uint32_t cells;
    uint32_t bytes;
};

struct ring {
    _Alignas(SHARING_DISTANCE) atomic_uint consumed_cells;
    atomic_uint consumed_bytes;
    _Alignas(SHARING_DISTANCE) _Atomic struct ring_position reserved; /* only where writers are many */
    atomic_uint urgent; /* the count of frames up to the last one that asks the reader to act */
    _Alignas(SHARING_DISTANCE) struct cell cells[RING_CELLS];
    uint8_t bodies[RING_BYTES];
    /* A page to itself, out of the prefetchers' way. The reader writes `beacon` after each long body, for the writer to
     * time a fetch of. The writer reads `beside_beacon` first, so that it does not time the page tables too. */
    _Alignas(PAGE_BYTES) atomic_uint beside_beacon;
    _Alignas(PAGE_BYTES / 2) atomic_uint beacon;
};

INLINE bool cell_holds_body(size_t header_bytes, size_t body_bytes)
{
    return header_bytes + body_bytes <= CELL_ROOM;
}

/* Moves the line of a cell that holds no frame into this core's cache, and out of every other. */
INLINE void cell_take_line(struct cell *cell)
{
    *(volatile uint8_t *)&cell->header_bytes = 0;
}

/* The first position, from `bytes` on, that is the start of the body area. */
INLINE uint32_t ring_rewind(uint32_t bytes)
{
    return (uint32_t)round_up(bytes, RING_BYTES);
}

/* These two only look, so any process may call them at any time. */
static inline bool ring_has_frame(struct ring *ring)
{
    uint32_t next = LOAD(ring->consumed_cells);

    return LOAD(ring->cells[next % RING_CELLS].stamp) == (uint16_t)(next + 1);
}

static inline bool ring_has_urgent_frame(struct ring *ring)
{
    return LOAD(ring->urgent) - LOAD(ring->consumed_cells) - 1 < RING_CELLS;
}
