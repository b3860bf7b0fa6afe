/* Collective operations on a team. */
#pragma once

#include "base/numbers.h"
#include "coll/run.h"

enum coll_kind {
    COLL_BARRIER,
    COLL_BCAST,
    COLL_GATHER,
    COLL_SCATTER,
    COLL_ALLGATHER,
    COLL_ALLTOALL,
    COLL_REDUCE,
    COLL_ALLREDUCE,
    COLL_REDUCE_SCATTER,
    COLL_SCAN,
    COLL_EXSCAN,
    COLL_KINDS
};

/* Roots on the root's side of an intercommunicator. */
enum { ROOT_HERE = -1, ROOT_BESIDE = -2 };

/* One side of a call. `data` is the whole buffer, or the first block where there is one for each rank. */
struct blocks {
    struct buffer data;
    struct numbers counts, displacements; /* the `v` and `w` calls; no values otherwise */
    struct datatype **types;              /* the `w` calls */
};

struct coll_args {
    enum coll_kind kind;
    bool in_place;
    int root;
    struct op *op;
    struct blocks send, recv; /* a broadcast uses `recv` on every rank */
};

/* Checks GODWIT_ALGORITHMS and applies it. */
int coll_open(void);

/* Chooses an algorithm and appends its steps. */
void coll_build(struct sched *s, const struct coll_args *args);

/* A blocking call. A repeated one reuses its schedule. */
int coll_run(struct team *team, const struct coll_args *args);

/* Drops the schedules kept for a team that is being destroyed. */
void coll_forget(struct team *team);
