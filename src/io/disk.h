/* Moving data between a buffer and a file, by this process alone. Nothing here needs the engine lock, and callers let
 * go of it first. */
#pragma once

#include "io/view.h"

#include <pthread.h>

struct disk {
    int descriptor;
    /* Byte-range locks belong to the descriptor, so threads that share it take turns to hold one. */
    pthread_mutex_t turn;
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

/* One run of the file. */
struct outcome disk_move_run(const struct disk *disk, enum direction way, void *memory, int64_t offset, int64_t bytes);

struct outcome disk_move(const struct disk *disk, const struct stretch *stretch);

/* Keeps others who lock away from those bytes, until disk_unlock unless it returns an errno. */
int disk_lock(struct disk *disk, enum direction way, int64_t offset, int64_t end);
void disk_unlock(struct disk *disk);

/* The file's length, or -1 with errno set. A device that has none gives `endless`. */
int64_t disk_size(const struct disk *disk, int64_t endless);
