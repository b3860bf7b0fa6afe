/* Reads and writes. An access is a chain of stages, each of which may end by starting messages that the next one needs.
 * A blocking call walks the chain itself; behind a request the worker does. So each stage is written once, and may let
 * go of the lock. */
#pragma once

#include "base/error.h"
#include "base/float_mode.h"
#include "io/file.h"
#include "p2p/core/request.h"
#include "p2p/progress/progress.h"

enum access_place { AT_OFFSET, AT_POINTER, AT_SHARED, AT_SHARED_IN_ORDER };

struct access_call {
    enum direction way;
    enum access_place place;
    bool collective;
    int64_t offset; /* in etypes */
    struct buffer data;
    int error; /* what was wrong with the arguments: a collective then takes part with no data */
};

/* Gives the bytes moved, as counted in memory, even if it fails. */
int access_run(struct file *file, const struct access_call *call, int64_t *bytes);

/* Waits for no other rank, unless the place is AT_SHARED_IN_ORDER. The request's `owner` is its access. */
int access_start(struct file *file, const struct access_call *call, struct request **request);

bool request_is_access(const struct request *request);

struct access;
typedef void access_stage(struct access *access);

struct access {
    struct file *file;
    struct access_call call;
    struct file_hints hints; /* as they were at the call, like the next two */
    bool atomic;
    float_mode mode;
    bool brief;                   /* it takes no lock, and hardly longer than starting a thread */
    struct stretch stretch;       /* its data is the user's, or else a converted copy */
    struct datatype *stored_type; /* of that copy */
    int64_t moved;
    int error;
    char *explanation;

    access_stage *next;
    bool talking;            /* messages are under way, which will queue the next stage */
    struct request *answer;  /* of the shared pointer, which the first stage needs */
    struct request *request; /* NULL in a blocking call */
    struct list turn;        /* in the file's collectives */
    struct task task;
    struct exchange *exchange;
};

/* Explains an access's error again, to the calling thread. */
int access_explain(const struct access *access);

/* For exchange.c: */

bool access_is_brief(__int128 bytes, __int128 runs);

/* `failure` is an errno, or 0. Only the first error is kept. */
void access_note_failure(struct access *access, int failure);

/* Runs the schedule and clears it, and then comes the stage. */
void access_talk(struct access *access, struct sched *s, access_stage *then);

access_stage access_move_alone, access_finish;

/* The first stage of a collective access. */
access_stage exchange_begin;
