/*
 * A region is a message buffer with a datatype that lays its bytes out in blocks, among gaps and between two guards.
 * A payload is named by a stamp, so a receiver can check every byte of the region, written or not.
 */
#pragma once

#include "check.h"

#include <stddef.h>

enum shape {
    DENSE,
    REPEATED, /* many elements of a padded type */
    STRIDED,  /* one element: a vector of blocks, then what is left over */
    BACKWARD, /* the same with a negative stride */
    SHAPES
};

struct layout {
    enum shape shape;
    int block, gap;
};

struct region {
    struct layout layout;
    int bytes;
    size_t span; /* of `memory`, guards included */
    unsigned char *memory;
    int count;
    MPI_Datatype type;
};

enum { GUARD_BYTES = 72, UNTOUCHED = 0xa5 };

/* A region as the buffer, count and datatype of a call. */
#define DATA(region) ((region).memory + GUARD_BYTES), (region).count, (region).type

/* One length for each way that a message can travel. */
static const int typical_lengths[] = {0, 8, 1000, 300000};
enum { SHORT = 8, LONG = 300000 };

static inline ptrdiff_t region_block_offset(const struct region *region, int index)
{
    struct layout layout = region->layout;

    return (ptrdiff_t)(layout.shape == BACKWARD ? region->bytes / layout.block - index : index) *
           (layout.block + layout.gap);
}

static inline MPI_Datatype region_make_type(const struct region *region)
{
    int block = region->layout.block, stride = block + region->layout.gap, whole = region->bytes / block;
    MPI_Datatype part, type;

    if (region->layout.shape == REPEATED) {
        MPI_Type_contiguous(block, MPI_BYTE, &part);
        MPI_Type_create_resized(part, 0, stride, &type);
    } else {
        MPI_Aint offsets[] = {region_block_offset(region, 0), region_block_offset(region, whole)};

        MPI_Type_vector(whole, block, region->layout.shape == BACKWARD ? -stride : stride, MPI_BYTE, &part);
        MPI_Type_create_struct(2, (int[]){1, region->bytes % block}, offsets, (MPI_Datatype[]){part, MPI_BYTE}, &type);
    }
    MPI_Type_free(&part);
    MPI_Type_commit(&type);
    return type;
}

static inline struct region region_with_layout(struct layout layout, int bytes)
{
    struct region region = {.layout = layout, .bytes = bytes, .count = bytes, .type = MPI_BYTE};

    if (layout.shape == DENSE) {
        region.layout = (struct layout){DENSE, bytes + 1, 0};
    } else {
        if (layout.shape == REPEATED && bytes % layout.block)
            region.layout.shape = STRIDED;
        region.count = region.layout.shape == REPEATED ? bytes / layout.block : 1;
        region.type = region_make_type(&region);
    }
    region.span = (size_t)(bytes / region.layout.block + 1) * (size_t)(region.layout.block + region.layout.gap);
    region.span += 2 * (size_t)GUARD_BYTES;
    region.memory = malloc(region.span);
    CHECK(region.memory);
    memset(region.memory, UNTOUCHED, region.span);
    return region;
}

/* Makes the region hold the first `bytes` of a payload and nothing else. */
static inline void region_fill(struct region *region, uint32_t stamp, int bytes)
{
    uint32_t bits = stamp * 0x85ebca6bU, step = bits * 0xc2b2ae35U | 0x01000001U;
    int block = region->layout.block;

    memset(region->memory, UNTOUCHED, region->span);
    for (int index = 0; bytes > 0; index++, bytes -= block) {
        unsigned char *next = region->memory + GUARD_BYTES + region_block_offset(region, index);

        for (int left = bytes < block ? bytes : block; left > 0; left--)
            *next++ = (unsigned char)((bits += step) >> 24);
    }
}

static inline struct region region_empty(enum shape shape, int bytes)
{
    return region_with_layout((struct layout){shape, (3 + (int)shape) * (bytes > 20000 ? 25 : 1), 5}, bytes);
}

static inline struct region region_filled(enum shape shape, int bytes, uint32_t stamp)
{
    struct region region = region_empty(shape, bytes);

    region_fill(&region, stamp, bytes);
    return region;
}

/* Is the region as region_fill() would leave it? If not, this says where it differs. */
static inline bool region_holds(const struct region *region, uint32_t stamp, int bytes)
{
    struct region wanted = *region;
    size_t at = 0;

    wanted.memory = malloc(region->span);
    CHECK(wanted.memory);
    region_fill(&wanted, stamp, bytes);
    bool same = !memcmp(region->memory, wanted.memory, region->span);
    if (!same) {
        while (region->memory[at] == wanted.memory[at])
            at++;
        fprintf(stderr, "rank %d: byte %td is %#x, not %#x, with %d of %d bytes in shape %d (blocks %d, gaps %d)\n",
                rank, (ptrdiff_t)at - GUARD_BYTES, region->memory[at], wanted.memory[at], bytes, region->bytes,
                region->layout.shape, region->layout.block, region->layout.gap);
    }
    free(wanted.memory);
    return same;
}

static inline void region_free_type(struct region *region)
{
    if (region->type != MPI_BYTE && region->type != MPI_DATATYPE_NULL)
        MPI_Type_free(&region->type);
}

/* Wipes the region first, which spoils a message that is still being read from it. */
static inline void region_free(struct region *region)
{
    region_free_type(region);
    explicit_bzero(region->memory, region->span);
    free(region->memory);
    region->memory = NULL;
}
