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
    COLL_KINDS, /* those with a table of algorithms */
    COLL_NEIGHBOR_ALLGATHER,
    COLL_NEIGHBOR_ALLTOALL
};

/* Roots on the root's side of an intercommunicator. */
enum { ROOT_HERE = -1, ROOT_BESIDE = -2 };

/* One side of a call. `data` is the whole buffer, or the first block where there is one for each rank.
 * A side that is not significant on this rank, or that is in place, is all zeros. */
struct blocks {
    struct buffer data;
    struct numbers counts, displacements; /* the `v` and `w` calls; no values otherwise */
    struct datatype **types;              /* the `w` calls, whose displacements are in bytes */
};

/* The ranks at the other ends of this rank's edges, by block; negative where there is none. */
struct neighborhood {
    int in_count, out_count;
    const int *sources, *destinations;
    bool grid; /* what is sent as block b arrives as block b ^ 1 */
};

/* A reduce-scatter has this rank's result in `recv.data`, and in `recv.counts` every rank's count if they may
 * differ. Its input starts at `send.data.base`, or at `recv.data.base` when in place. */
struct coll_args {
    enum coll_kind kind;
    int root;
    bool in_place;
    bool root_has_counts; /* a gatherv or scatterv, which the other ranks could not tell from their side */
    struct op *op;
    struct blocks send, recv;         /* a broadcast uses `recv` on every rank */
    struct neighborhood neighborhood; /* set only in a neighborhood collective, and the same for a team's life */
};

static inline struct buffer block_at(const struct blocks *blocks, int rank)
{
    if (!blocks->counts.values)
        return buffer_slice(blocks->data, rank * blocks->data.count, blocks->data.count);
    int64_t count = numbers_at(blocks->counts, rank), displacement = numbers_at(blocks->displacements, rank);
    if (blocks->types)
        return (struct buffer){address_add(blocks->data.base, displacement), count, blocks->types[rank]};
    return buffer_slice(blocks->data, displacement, count);
}

/* Checks GODWIT_ALGORITHMS and GODWIT_THRESHOLDS, and applies them. */
int coll_open(void);

/* Chooses an algorithm and appends its steps. Steps that depend on them must follow a sched_wait. */
void coll_build(struct sched *s, const struct coll_args *args);

/* A blocking call. A repeated one reuses its schedule. */
int coll_run(struct team *team, const struct coll_args *args);

static inline int coll_broadcast(struct team *team, int root, struct buffer data)
{
    return coll_run(team, &(struct coll_args){.kind = COLL_BCAST, .root = root, .recv.data = data});
}

static inline int coll_barrier(struct team *team)
{
    return coll_run(team, &(struct coll_args){.kind = COLL_BARRIER});
}

/* These two work in place. */
static inline int coll_allreduce(struct team *team, enum builtin_op op, struct buffer data)
{
    struct coll_args args = {COLL_ALLREDUCE, .in_place = true, .op = table_find(&op_table, op), .recv.data = data};

    return coll_run(team, &args);
}

static inline int coll_allgather(struct team *team, void *all, size_t bytes_each)
{
    return coll_run(
        team, &(struct coll_args){COLL_ALLGATHER, .in_place = true, .recv.data = buffer_of_bytes(all, bytes_each)});
}

/* Appends the steps that coll_run would keep, which must need no scratch. Those of a neighborhood collective do not. */
void coll_build_again(struct sched *s, const struct coll_args *args);

/* Drops the schedules and the tree kept for a team that is being destroyed. */
void coll_forget(struct team *team);
