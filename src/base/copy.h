/* Copies of tens of kibibytes to and from memory that another core uses. */
#pragma once

#include <stddef.h>

/* As memcpy, for one piece of a copy that is `whole` bytes long. */
void copy_piece(void *to, const void *from, size_t bytes, size_t whole);

/* Writes past the caches, straight to memory, where the CPU can. `to` is aligned to a cache line.
 * Later stores are ordered after it only by copy_past_caches_end. */
void copy_past_caches(void *to, const void *from, size_t bytes);
void copy_past_caches_end(void);
