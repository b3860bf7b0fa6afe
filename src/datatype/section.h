/* Fortran's array sections. A call treats one as if its elements had been copied to consecutive addresses: its count
 * and datatype choose bytes of that copy. A datatype laid over the section finds the same bytes where they really lie.
 */
#pragma once

#include "datatype/datatype.h"

#include <string.h>

enum { FORTRAN_RANKS = 15 };

struct dimension {
    int64_t extent;
    int64_t stride; /* in memory */
    int64_t bytes;  /* of one index, in the copy */
};

/* The first dimension counts the bytes of a run with no gap. */
struct section {
    int rank;
    int64_t bytes;
    struct dimension dimensions[1 + FORTRAN_RANKS];
};

static inline void section_init(struct section *section, int64_t element_bytes)
{
    section->rank = 1;
    section->bytes = element_bytes;
    section->dimensions[0] = (struct dimension){element_bytes, 1, 1};
}

/* Adds a dimension that varies more slowly than the others. The compiler may have left any numbers in a buffer that
 * the call ignores, so they may wrap. */
static inline void section_extend(struct section *section, int64_t extent, int64_t stride)
{
    struct dimension *last = &section->dimensions[section->rank - 1];

    if ((uint64_t)stride == (uint64_t)last->extent * (uint64_t)last->stride)
        (void)__builtin_mul_overflow(last->extent, extent, &last->extent);
    else if (extent != 1)
        section->dimensions[section->rank++] = (struct dimension){extent, stride, section->bytes};
    (void)__builtin_mul_overflow(section->bytes, extent, &section->bytes);
}

static inline bool section_equals(const struct section *a, const struct section *b)
{
    return a->rank == b->rank && !memcmp(a->dimensions, b->dimensions, a->rank * sizeof *a->dimensions);
}

/* A committed type with one handle and the signature of `type`, of which only a single element may be used. The data
 * of `type` lies within the section's bytes, and is not empty. */
int datatype_lay(struct datatype *type, const struct section *section, struct datatype **laid);

/* What was laid. */
struct datatype *datatype_unlaid(const struct datatype *laid);
