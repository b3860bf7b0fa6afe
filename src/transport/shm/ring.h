/* A ring carries frames from one writer to one reader, in order. So a writer that stops, even in the middle of a frame,
 * holds up nobody else's.
 *
 * Each frame takes one cell, a cache line that holds its stamp, its header and, if it fits, its body. The reader
 * polls the stamp of the next cell, so a short frame crosses between cores in a single line. A longer body lies in the
 * writer's pool, and the cell says where.
 *
 * Every pair of ranks has a short *pair ring*, which the reader looks at only when the writer has announced a frame in
 * its bitmap. A busy writer moves to one of the reader's few *private rings*, which are longer and always polled, so
 * that a frame takes no fence. A move either way is a cell with no header, the last in the old ring. A pair's frames
 * are numbered right through its moves. tests/model/rings.pml checks this. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

enum { CELL_ROOM = 59, RING_CELLS_MOST = 256 };

/* Enough for the 26 neighbours of a stencil, and the partners of a collective. */
enum { PRIVATE_RINGS = 32, PAIR_RING = PRIVATE_RINGS };

/* After this many frames in a pair ring, its reader offers a private ring and its writer takes one. */
enum { FRAMES_FOR_PRIVATE_RING = 8 };

/* Cores fetch cache lines in pairs, so words with different writers stay this far apart. */
enum { SHARING_DISTANCE = 2 * CACHE_LINE };

struct cell {
    _Atomic uint16_t stamp; /* written last */
    uint16_t body_bytes;
    uint8_t header_bytes;
    union __attribute__((packed)) {
        uint8_t content[CELL_ROOM];
        uint8_t next_ring; /* of a move */
        struct __attribute__((packed)) {
            uint8_t header[CELL_ROOM - sizeof(uint32_t) - 2];
            uint8_t recycled_blocks; /* see recycle.h */
            bool poll_next_body;     /* see SHORT_BODY */
            uint32_t body_line;      /* of a body that lies elsewhere, from the start of the segment */
        };
    };
};

_Static_assert(sizeof(struct cell) == CACHE_LINE, "a cell is a cache line");

/* That of a pair's frame, numbered from 0. It is never 0, which marks a cell that a pair has yet to use. */
INLINE uint16_t stamp_of(uint32_t frame)
{
    return (uint16_t)(2 * frame + 1);
}

INLINE bool cell_holds_frame(const struct cell *cell, uint32_t frame)
{
    return ACQUIRE(cell->stamp) == stamp_of(frame);
}

INLINE bool cell_holds_body(size_t header_bytes, size_t body_bytes)
{
    return header_bytes + body_bytes <= CELL_ROOM;
}

/* Moves the line of a cell that holds no frame into this core's cache, and out of every other. */
INLINE void cell_take_line(struct cell *cell)
{
    *(volatile uint8_t *)&cell->header_bytes = 0;
}

/* Before a pair moves to a ring, since an old stamp could pass for a new one. */
static inline void ring_clear(struct cell *cells, uint32_t count)
{
    for (uint32_t cell = 0; cell < count; cell++)
        STORE(cells[cell].stamp, 0);
}
