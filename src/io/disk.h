/* Moving data between a buffer and a file, by this process alone. Nothing here needs the engine lock, and callers let
 * go of it first. */
#pragma once

#include "io/view.h"

#include <pthread.h>

enum caching {
    CACHING_COHERENT, /* every process sees a write once it has returned */
    CACHING_LOOSE,    /* a node may go on reading what it has read before */
    CACHING_NFS,      /* see cache.c */
};

struct disk {
    int descriptor;
    bool is_regular;
    enum caching caching;
    /* Byte-range locks belong to the descriptor, so threads that share it take turns to hold one, and these. */
    pthread_mutex_t turn;
    bool has_no_locks, is_direct;
};

/* A stretch of a view, and the buffer whose packed form it holds. */
struct stretch {
    enum direction way;
    struct buffer data;
    const struct view *view;
    int64_t position, bytes;
};

/* `bytes` is short after a failure, and for a read that met the end of the file. */
struct outcome {
    int64_t bytes;
    int failure; /* an errno, or 0 */
};

/* Explains an errno that came of trying to `verb` the file, and returns its class. */
COLD int disk_fail(int failure, const char *verb, const char *name);

/* The offset at which ulimit -f ends the file. The kernel answers a write from there with SIGXFSZ, so none is made. */
int64_t disk_limit(const struct disk *disk);

/* One run of the file. A write stops at `limit`, which is disk_limit's. */
struct outcome disk_move_run(const struct disk *disk, enum direction way, void *memory, int64_t offset, int64_t bytes,
                             int64_t limit);

struct outcome disk_move(const struct disk *disk, const struct stretch *stretch);
