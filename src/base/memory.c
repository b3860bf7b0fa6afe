#include "base/memory.h"

#include "base/error.h"

#include <string.h>

static void *granted(void *block, size_t count, size_t size)
{
    if (!block)
        error_fatal("out of memory for %zu items of %zu bytes. Give the job more memory, or run fewer ranks here.",
                    count, size);
    return block;
}

void *memory_zeroed(size_t count, size_t size)
{
    return granted(calloc(MAX(count, 1), MAX(size, 1)), count, size);
}

void *memory_resize(void *block, size_t count, size_t size)
{
    return granted(reallocarray(block, MAX(count, 1), MAX(size, 1)), count, size);
}

void *memory_aligned(size_t bytes)
{
    return granted(aligned_alloc(CACHE_LINE, round_up(MAX(bytes, 1), CACHE_LINE)), 1, bytes);
}

void *memory_copy(const void *from, size_t bytes)
{
    void *copy = memory_resize(NULL, 1, bytes);

    return bytes ? memcpy(copy, from, bytes) : copy;
}

char *memory_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}
