/* Memory that the processes of a node share, and that cannot outlive them. handover.h passes it from one to the others.
 *
 * It is a memfd, which has no name and takes no room in /dev/shm. But a memfd counts as a file under ulimit -f, so
 * memory past that limit is a System V segment, marked for removal from the start. */
#pragma once

#include "base/compiler.h"

struct shared_memory {
    int file;     /* -1 for a System V segment */
    int id;       /* of that segment */
    void *anchor; /* its maker's attachment, without which the kernel would remove it */
};

#define NO_SHARED_MEMORY ((struct shared_memory){.file = -1, .id = -1})

/* Only the pages that are used take memory. */
int shared_memory_create(struct shared_memory *memory, size_t bytes);

/* Maps all of it, in place of what is at `*start` unless that is NULL. munmap undoes it. */
int shared_memory_map(const struct shared_memory *memory, size_t bytes, void **start);

/* Mappings last. The maker must keep one until the others have theirs. */
void shared_memory_close(struct shared_memory *memory);
