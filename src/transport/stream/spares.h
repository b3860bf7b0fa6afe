/* The pool of buffers that all connections share. A connection holds one only while it has bytes to keep, and of less
 * than twice their size. A few of each size are kept spare, so that steady traffic never calls malloc. */
#pragma once

#include "base/compiler.h"

enum { SPARE_LEAST = 256, SPARE_MOST = 96 << 10 };

/* What a buffer that is taken for that many bytes has room for. */
static inline size_t spare_capacity(size_t bytes)
{
    return bytes <= SPARE_LEAST ? SPARE_LEAST : MIN((size_t)2 << (63 - __builtin_clzll(bytes - 1)), SPARE_MOST);
}

/* `bytes` is at most SPARE_MOST. Give it back with that number, or with its capacity. */
uint8_t *spare_take(size_t bytes);
void spare_give_back(uint8_t *buffer, size_t bytes);
