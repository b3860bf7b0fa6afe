/* Byte-range locks, and making one node's cache of a file agree with another's. Like disk.h, it needs no engine lock.
 */
#pragma once

#include "io/disk.h"

enum caching caching_of(int descriptor);

/* Has a network file system forget what it remembers of the names in that path's folder. */
void cache_forget_names(const char *path);

/* What other nodes have flushed is read from now on. */
void cache_forget_data(const struct disk *disk);

/* Goes around an access to those bytes, until range_leave unless it returns an errno. On NFS the access then reads what
 * the server has, and writes no other bytes. With `excludes`, others who enter are surely kept away meanwhile. */
int range_enter(struct disk *disk, enum direction way, int64_t offset, int64_t end, bool excludes);
void range_leave(struct disk *disk);

/* A lock that covers no data, to find whether locks reach other processes. range_leave undoes the first, whatever it
 * returns. */
bool marker_place(struct disk *disk, uint64_t number);
bool marker_is_seen(const struct disk *disk, uint64_t number);
