/* Copies to and from memory that another core uses. */
#pragma once

#include "base/compiler.h"

#include <string.h>

/* A call of memcpy would cost a short message more than the copy. */
INLINE void copy_short(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;

    if (bytes > 16) {
        memcpy(out, in, bytes);
    } else if (LIKELY(bytes >= 8)) {
        memcpy(out, in, 8);
        memcpy(out + bytes - 8, in + bytes - 8, 8);
    } else if (bytes >= 4) {
        memcpy(out, in, 4);
        memcpy(out + bytes - 4, in + bytes - 4, 4);
    } else if (bytes) {
        out[0] = in[0];
        out[bytes / 2] = in[bytes / 2];
        out[bytes - 1] = in[bytes - 1];
    }
}

/* Moves lines out of every other core's cache, by storing to them what they hold. `start` is aligned to a cache line.
 */
static inline void take_lines(void *start, size_t bytes)
{
    for (volatile char *line = start; line < (char *)start + bytes; line += CACHE_LINE)
        *line = *line;
}

/* memcpy and take_lines in one pass. Call it only where cpu_profile.takes_read_lines. */
void copy_taking_lines(void *to, void *from, size_t bytes);

/* As memcpy, for one piece of a copy that is `whole` bytes long. */
void copy_piece(void *to, const void *from, size_t bytes, size_t whole);

/* Writes with non-temporal stores, straight to memory, where the CPU can. `to` is aligned to a cache line.
 * Later stores are ordered after it only by copy_nontemporal_end. */
void copy_nontemporal(void *to, const void *from, size_t bytes);
void copy_nontemporal_end(void);
