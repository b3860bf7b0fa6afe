/* A user's array of counts or displacements: `int`s from a classic call, 64-bit values from its large-count twin. */
#pragma once

#include "base/compiler.h"

struct numbers {
    const void *values;
    bool wide;
};

static inline int64_t numbers_at(struct numbers numbers, int64_t index)
{
    return numbers.wide ? ((const int64_t *)numbers.values)[index] : ((const int *)numbers.values)[index];
}
