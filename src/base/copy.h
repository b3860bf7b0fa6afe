/* Copies to and from memory that another core uses. */
#pragma once

#include "base/compiler.h"

#include <string.h>

enum { COPIED_INLINE = 16 };

/* A call of memcpy would cost a short message more than the copy. */
INLINE void copy_short(void *to, const void *from, size_t bytes)
{
    char *out = to;
    const char *in = from;

    if (bytes > COPIED_INLINE) {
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

/* As memcpy, for one piece of the `whole` bytes that are under way. */
void copy_piece(void *to, const void *from, size_t bytes, size_t whole);

/* The same, from lines that a core with no cache in common has written. */
void copy_distant_piece(void *to, const void *from, size_t bytes, size_t whole);

/* The same with non-temporal stores, straight to memory, where the CPU can. `to` is aligned to a cache line.
 * Later stores are ordered after it only by copy_nontemporal_end. */
void copy_nontemporal(void *to, const void *from, size_t bytes, size_t whole);
void copy_nontemporal_end(void);
