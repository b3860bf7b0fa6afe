/* A file's length. Like disk.h, it needs no engine lock. */
#pragma once

#include "io/disk.h"

/* It is -1 on failure, with errno set. A device that has none gives `endless`. */
int64_t length_get(const struct disk *disk, int64_t endless);

/* These return an errno. The second allocates the bytes where it can, and never shortens the file. */
int length_set(const struct disk *disk, int64_t length);
int length_reserve(struct disk *disk, int64_t length);
