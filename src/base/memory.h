/* Allocation for Godwit's own bookkeeping, where running out of memory is fatal. Release with free().
 * Memory in proportion to a user's data comes from malloc instead, and its lack is ERR_NO_MEM unless that would
 * leave other ranks waiting. */
#pragma once

#include "base/compiler.h"

#include <stdlib.h>

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *block, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *from, size_t bytes);
__attribute__((returns_nonnull)) char *memory_string(const char *text);

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
