/* Open files. Each rank has a descriptor of its own, and the file a private communicator. Every call here that takes
 * an `error` is collective: a rank whose arguments were wrong passes that, and all ranks then fail alike. */
#pragma once

#include "base/info.h"
#include "base/list.h"
#include "coll/coll.h"
#include "comm/comm.h"
#include "io/disk.h"

enum file_mode {
    FILE_READ = 1,
    FILE_WRITE = 2,
    FILE_CREATE = 4,
    FILE_EXCLUSIVE = 8,
    FILE_DELETE_ON_CLOSE = 16,
    FILE_APPEND = 32,
    FILE_SEQUENTIAL = 64,
    FILE_UNIQUE = 128,
};

/* The same on every rank. */
struct file_hints {
    int64_t sync_on_close; /* 0 or 1 */
    int64_t exchange;      /* collective calls may exchange data: 0 or 1 */
    int64_t window;        /* the bytes that an aggregator moves in one round */
    int64_t aggregators;   /* from 1 to the number of ranks */
};

struct file {
    struct object object;
    struct comm *comm;
    struct errhandler *errhandler;
    char *name;       /* as the user gave it */
    const char *path; /* the same, less any prefix */
    int folder;       /* the working one at the opening, on the rank that will delete the file; else -1 */
    unsigned mode;
    bool atomic;
    bool cached;   /* on NFS, and other nodes may use it: every access goes through range_enter */
    bool is_dirty; /* this rank may have changed it since the last sync */
    bool locks_tried, by_token;
    struct keeper *token; /* on the last rank, if there is one */
    struct disk disk;
    struct file_hints hints;
    struct view view;
    int64_t pointer;         /* the individual one, in etypes */
    struct keeper *keeper;   /* of the shared one, on the last rank */
    int accesses, questions; /* under way; the second are those that wait for the shared pointer */
    struct list collectives; /* accesses under way, which run one at a time */
    struct request *split;   /* the split collective that has begun, and which one it is */
    int split_kind;
};

extern struct table file_table;

/* The file has one handle, and `handler`. */
int file_open(struct comm *comm, int error, const char *name, unsigned mode, const struct info *info,
              struct errhandler *handler, struct file **result);

/* Collective. It takes away the handle even if it fails, and leaves the handle's reference to the caller. */
int file_close(struct file *file);
void file_release(struct file *file);

int file_delete(const char *name);
int file_size(struct file *file, int64_t *size);

/* With `reserve`, it allocates the bytes and never shortens the file. */
int file_resize(struct file *file, int error, int64_t size, bool reserve);

/* Collective. */
int file_sync(struct file *file);
int file_set_atomic(struct file *file, bool atomic);

/* Takes the view over, unless `error` says that there is none. A negative displacement is the shared pointer's. */
int file_set_view(struct file *file, int error, struct view *view);

/* Collective. Rank 0's hints count. */
void file_set_hints(struct file *file, const struct info *info);
void file_describe(const struct file *file, struct info *info);

/* Once this rank's accesses are over, a barrier that gives all ranks one error and its explanation. `same` must be so
 * on all of them. */
int file_agree(struct file *file, int error, int64_t same);
