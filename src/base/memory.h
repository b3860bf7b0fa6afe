/* Allocation for Godwit's own bookkeeping, where running out of memory is fatal. Release with free().
 * Memory in proportion to a user's data comes from malloc instead, and its lack is ERR_NO_MEM unless that would
 * leave other ranks waiting. */
#pragma once

#include "base/compiler.h"

#include <stdlib.h>

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_aligned(size_t bytes); /* to a cache line */
__attribute__((returns_nonnull)) void *memory_copy(const void *from, size_t bytes);
__attribute__((returns_nonnull)) char *memory_string(const char *text);

/* Makes room for one more item in an array of `count` that only this call has sized. It doubles at powers of two. */
static inline void *memory_grow(void *array, size_t count, size_t size)
{
    enum { LEAST = 8 };

    return !count || (count >= LEAST && !(count & (count - 1))) ? memory_resize(array, count ? 2 * count : LEAST, size)
                                                                : array;
}

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
