/* The algorithms, and what their builders share.
 *
 * A builder appends one rank's steps for a call on the local group or a sub-team of it, which it knows only by
 * s->rank and s->size. It may leave its last round open. Ranks may describe the same data with different datatypes, so
 * data is cut only between blocks or by bytes of its packed form; only a reduction, whose count is the same everywhere,
 * is cut between elements. No builder writes to a send buffer.
 *
 * Each builder is headed by its cost on the slowest path: P is the number of ranks, n the bytes of the buffer,
 * b the bytes of one block, and log is to base 2, rounded up. */
#pragma once

#include "coll/coll.h"
#include "coll/thresholds.h"
#include "coll/tiers.h"

typedef void coll_builder(struct sched *s, const struct coll_args *args);

/* Bits. IF_NODES: the ranks divide into nodes, or into parts of one; some part has several; and working by parts would
 * keep an operator's order. */
enum precondition { ANY_CALL = 0, IF_COMMUTATIVE = 1, IF_EQUAL_BLOCKS = 2, IF_NODES = 4, IF_ONE_NODE = 8 };

struct algorithm {
    enum coll_kind kind;
    unsigned preconditions;
    const char *name;
    coll_builder *build;
};

/* Ends with a NULL name. */
extern const struct algorithm algorithm_table[];
extern const char *const coll_names[COLL_KINDS];

coll_builder barrier_dissemination, barrier_flat, barrier_rooted;
coll_builder bcast_linear, bcast_binomial, bcast_chain, bcast_binary;
coll_builder gather_linear, gather_binomial, scatter_linear, scatter_binomial;
coll_builder allgather_flat, allgather_bruck, allgather_ring;
coll_builder alltoall_flat, alltoall_pairwise, alltoall_bruck;
coll_builder reduce_linear, reduce_binomial, reduce_halving;
coll_builder allreduce_flat, allreduce_rooted, allreduce_doubling, allreduce_halving, allreduce_ring;
coll_builder reduce_scatter_rooted, reduce_scatter_pairwise;
coll_builder scan_flat, scan_doubling, scan_chain;
coll_builder barrier_nodes, bcast_nodes, gather_nodes, scatter_nodes, reduce_nodes, allreduce_nodes, allreduce_lanes;
coll_builder alltoall_nodes, alltoall_lanes, gather_parcels, scatter_parcels;
coll_builder bcast_tree, allgather_published, reduce_published, reduce_slices, allreduce_slices, reduce_scatter_slices;

/* The two halves of coll_build. The first also serves the local group of an intercommunicator. */
coll_builder coll_build_local, coll_build_across;

/* Parts of larger collectives, each by the algorithm that suits it. Only rank 0 uses its `result` or `whole`. */
void bcast_from_first(struct sched *s, struct buffer data);
void reduce_to_first(struct sched *s, struct op *op, struct buffer result, struct buffer input);
void scatter_results(struct sched *s, const struct coll_args *reduce_scatter, struct buffer whole);

/* Combines `own` with a message from every other rank, in the order of the ranks, and ends the round. */
void combine_all(struct sched *s, struct op *op, struct buffer out, struct buffer own);

/* Up the tree of one node to its rank 0, or down from there. */
void barrier_half(struct sched *s, bool arriving);

/* A collective inside this rank's part of the present tier, once the steps before it have finished. */
void build_in_part(struct sched *s, const struct coll_args *args);

/* Between the ranks' blocks and `whole`, where they are packed in the order of the placement. It waits first. */
void placed_copy(struct sched *s, const struct placement *placement, struct buffer whole, const struct blocks *blocks,
                 bool to_whole);

/* The bytes of `data` in one run, which can be cut anywhere: itself, or scratch. That is filled now, or else
 * unpacked by the second call, which waits if it must. */
struct buffer packed_open(struct sched *s, struct buffer data, bool fill);
void packed_close(struct sched *s, struct buffer data, struct buffer packed);

static inline int64_t reduce_scatter_count(const struct coll_args *args, int rank)
{
    return args->recv.counts.values ? numbers_at(args->recv.counts, rank) : args->recv.data.count;
}

/* The whole input of a reduce-scatter. */
struct buffer reduce_scatter_input(const struct sched *s, const struct coll_args *args);

/* The bytes of the blocks of ranks 0 to `ranks` - 1. */
int64_t blocks_bytes(const struct blocks *blocks, int ranks);

/* A rank's place in a tree whose every branch is a range of ranks, so that its blocks are one message and its
 * operands are in order. The range is halved again and again; the half without a leader is led by its first rank. */
struct branch {
    int leader, first, end;
};

struct tree {
    int parent; /* -1 at the root */
    struct branch own;
    int child_count;
    struct branch children[32]; /* the farthest first */
};

struct tree tree_binomial(const struct sched *s, int root);

/* Bounds a schedule's steps. */
enum { SEGMENTS_MOST = 1024 };

/* The length in which a pipeline passes on `bytes`: by messages, or through the memory of one node. */
int64_t segment_bytes(int64_t bytes);
int64_t published_segment_bytes(const struct sched *s, int64_t bytes);

/* As much of `length` elements from `first` on as there is. */
static inline struct buffer segment_of(struct buffer whole, int64_t first, int64_t length)
{
    first = MIN(first, whole.count);
    return buffer_slice(whole, first, MIN(length, whole.count - first));
}

/* The rank `distance` places on, round a ring. The distance is between -P and P. */
static inline int rank_after(const struct sched *s, int distance)
{
    return (int)(((int64_t)s->rank + s->size + distance) % s->size);
}

static inline struct buffer reduction_input(const struct coll_args *args)
{
    return args->in_place ? args->recv.data : args->send.data;
}

/* What this rank gives to a gather or an all-gather. */
static inline struct buffer own_block(const struct sched *s, const struct coll_args *args)
{
    return args->in_place ? block_at(&args->recv, s->rank) : args->send.data;
}

static inline struct buffer scratch_like(struct sched *s, struct buffer data)
{
    return sched_scratch(s, data.count, data.type);
}

/* Both ends know that a block is empty, so it takes no message and no connection. */
static inline void block_send(struct sched *s, struct buffer block, int peer)
{
    if (buffer_bytes(block))
        sched_send(s, block, peer);
}

static inline void block_recv(struct sched *s, struct buffer block, int peer)
{
    if (buffer_bytes(block))
        sched_recv(s, block, peer);
}

/* As block_send. On a node of several ranks the block then waits for its receive where it is, and not in a copy. */
static inline void block_publish(struct sched *s, struct buffer block, int peer)
{
    const struct placement *nodes = s->members ? NULL : team_placement(s->team);

    if (s->size > 2 && !s->between_nodes && (!nodes || nodes->node_of[peer] == nodes->node_of[s->rank]))
        sched_publish(s, block, 1);
    block_send(s, block, peer);
}
