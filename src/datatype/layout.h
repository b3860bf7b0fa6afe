/* Layouts: the bytes of a datatype in packing order, with no trace of element types or of how it was built.
 *
 * A piece is evenly spaced copies of one thing: a run of bytes, or a layout. A layout is a list of pieces. Layouts are
 * shared and never change, so a datatype costs memory for its own arguments only, however often it repeats another.
 *
 *     vector(1000, 2, 5, double)     1000 x 16 bytes, 40 apart
 *     array of {short; double}       n x [2 bytes at 0, 8 bytes at 8], 16 apart
 *
 * A piece owns one reference to its layout, and a function that takes a piece by value takes that reference over.
 * Callers make sure that the size and the span of every result fit in 64 bits. */
#pragma once

#include "base/compiler.h"

/* All zeros is the empty piece. */
struct piece {
    int64_t offset; /* of the byte that is packed first */
    int64_t count, stride;
    int64_t bytes;        /* of data in one copy */
    struct layout *inner; /* NULL if each copy is a run */
};

struct layout {
    int64_t references;
    int64_t count;
    struct piece *pieces; /* NULL if each would be a single run */
    int64_t *offsets;     /* of those runs, in that case */
    int64_t run_bytes;    /* their length if all have the same, else 0 */
    int64_t starts[];     /* where each of them begins in the packed form, and where the last one ends */
};

static inline bool piece_is_run(const struct piece *piece)
{
    return piece->count == 1 && !piece->inner;
}

static inline struct piece piece_share(const struct piece *piece)
{
    if (piece->inner)
        piece->inner->references++;
    return *piece;
}

/* The part of the layout that holds that byte of its packed form. */
static inline int64_t layout_find(const struct layout *layout, size_t offset)
{
    int64_t low = 0, high = offset ? layout->count : 1;

    while (high - low > 1) {
        int64_t middle = low + (high - low) / 2;

        if ((size_t)layout->starts[middle] <= offset)
            low = middle;
        else
            high = middle;
    }
    return low;
}

/* Evenly spaced runs of bytes. */
struct strip {
    int64_t offset;
    int64_t count, stride;
    int64_t bytes; /* in each run */
};

/* Tells `take` where `bytes` from `position` in the packed form lie, for copies of the piece that start at `origin`.
 * It stops at a strip that `take` refuses, and returns the bytes that were taken. */
typedef bool strip_taker(void *list, struct strip strip);
int64_t piece_walk(const struct piece *piece, int64_t origin, int64_t position, int64_t bytes, strip_taker *take,
                   void *list);

void piece_release(struct piece piece);

/* One part of a copy of the piece, relative to that copy. */
struct piece piece_part(const struct piece *piece, int64_t index);

/* The same bytes, arranged so that multiplying `count` by n gives n times the piece, `stride` apart. */
struct piece piece_stepped(struct piece piece, int64_t stride);

struct piece piece_repeat(struct piece piece, int64_t count, int64_t stride);

/* One after another. None of them is empty. */
struct piece piece_join(const struct piece *pieces, int64_t count);
