/* The table of algorithms, and the choice among them. Every rank must choose alike without a message, so the choice
 * sees only a `struct shape`, which holds nothing that could differ between ranks. */
#include "coll/algorithm.h"

#include "base/error.h"
#include "base/settings.h"

#include <stdio.h>
#include <string.h>

const char *const coll_names[COLL_KINDS] = {
    "barrier", "bcast",     "gather",         "scatter", "allgather", "alltoall",
    "reduce",  "allreduce", "reduce_scatter", "scan",    "exscan",
};

const struct algorithm algorithm_table[] = {
    {COLL_BARRIER, ANY_CALL, "dissemination", barrier_dissemination},
    {COLL_BARRIER, ANY_CALL, "flat", barrier_flat},
    {COLL_BARRIER, ANY_CALL, "rooted", barrier_rooted},
    {COLL_BARRIER, IF_NODES, "nodes", barrier_nodes},
    {COLL_BCAST, ANY_CALL, "linear", bcast_linear},
    {COLL_BCAST, ANY_CALL, "binomial", bcast_binomial},
    {COLL_BCAST, ANY_CALL, "binary", bcast_binary},
    {COLL_BCAST, ANY_CALL, "chain", bcast_chain},
    {COLL_BCAST, IF_NODES, "nodes", bcast_nodes},
    {COLL_BCAST, IF_ONE_NODE, "tree", bcast_tree},
    {COLL_GATHER, ANY_CALL, "linear", gather_linear},
    {COLL_GATHER, IF_EQUAL_BLOCKS, "binomial", gather_binomial},
    {COLL_GATHER, IF_NODES | IF_EQUAL_BLOCKS, "nodes", gather_nodes},
    {COLL_GATHER, IF_NODES, "parcels", gather_parcels},
    {COLL_SCATTER, ANY_CALL, "linear", scatter_linear},
    {COLL_SCATTER, IF_EQUAL_BLOCKS, "binomial", scatter_binomial},
    {COLL_SCATTER, IF_NODES | IF_EQUAL_BLOCKS, "nodes", scatter_nodes},
    {COLL_SCATTER, IF_NODES, "parcels", scatter_parcels},
    {COLL_ALLGATHER, ANY_CALL, "flat", allgather_flat},
    {COLL_ALLGATHER, ANY_CALL, "bruck", allgather_bruck},
    {COLL_ALLGATHER, ANY_CALL, "ring", allgather_ring},
    {COLL_ALLGATHER, IF_NODES, "nodes", gather_nodes},
    {COLL_ALLGATHER, IF_ONE_NODE, "published", allgather_published},
    {COLL_ALLTOALL, ANY_CALL, "flat", alltoall_flat},
    {COLL_ALLTOALL, ANY_CALL, "pairwise", alltoall_pairwise},
    {COLL_ALLTOALL, IF_EQUAL_BLOCKS, "bruck", alltoall_bruck},
    {COLL_ALLTOALL, IF_NODES | IF_EQUAL_BLOCKS, "nodes", alltoall_nodes},
    {COLL_ALLTOALL, IF_NODES | IF_EQUAL_BLOCKS, "lanes", alltoall_lanes},
    {COLL_REDUCE, ANY_CALL, "linear", reduce_linear},
    {COLL_REDUCE, ANY_CALL, "binomial", reduce_binomial},
    {COLL_REDUCE, ANY_CALL, "halving", reduce_halving},
    {COLL_REDUCE, IF_NODES, "nodes", reduce_nodes},
    {COLL_REDUCE, IF_ONE_NODE, "published", reduce_published},
    {COLL_REDUCE, IF_ONE_NODE, "slices", reduce_slices},
    {COLL_ALLREDUCE, ANY_CALL, "flat", allreduce_flat},
    {COLL_ALLREDUCE, ANY_CALL, "rooted", allreduce_rooted},
    {COLL_ALLREDUCE, ANY_CALL, "doubling", allreduce_doubling},
    {COLL_ALLREDUCE, ANY_CALL, "halving", allreduce_halving},
    {COLL_ALLREDUCE, IF_COMMUTATIVE, "ring", allreduce_ring},
    {COLL_ALLREDUCE, IF_NODES, "nodes", allreduce_nodes},
    {COLL_ALLREDUCE, IF_NODES, "lanes", allreduce_lanes},
    {COLL_ALLREDUCE, IF_ONE_NODE, "slices", allreduce_slices},
    {COLL_REDUCE_SCATTER, ANY_CALL, "rooted", reduce_scatter_rooted},
    {COLL_REDUCE_SCATTER, ANY_CALL, "pairwise", reduce_scatter_pairwise},
    {COLL_REDUCE_SCATTER, IF_ONE_NODE, "slices", reduce_scatter_slices},
    {COLL_SCAN, ANY_CALL, "flat", scan_flat},
    {COLL_SCAN, ANY_CALL, "doubling", scan_doubling},
    {COLL_SCAN, ANY_CALL, "chain", scan_chain},
    {COLL_EXSCAN, ANY_CALL, "flat", scan_flat},
    {COLL_EXSCAN, ANY_CALL, "doubling", scan_doubling},
    {COLL_EXSCAN, ANY_CALL, "chain", scan_chain},
    {0},
};

static const struct algorithm *forced[COLL_KINDS];

enum { UNKNOWN = -1 };

/* The longest message between two nodes in an all-to-all, which one rank of each must hold. */
enum { BUNDLE_MOST = 4 << 20 };

struct shape {
    int size;
    bool oversubscribed, commutative;
    bool spans_nodes;
    bool swaps;    /* an all-to-all in place */
    int64_t bytes; /* of one block in a gather, scatter or all-to-all, or UNKNOWN if they differ; else of all */
    const struct placement *nodes; /* NULL unless IF_NODES holds */
};

static int64_t shared_bytes(const struct sched *s, const struct coll_args *args)
{
    bool is_root = s->rank == args->root;

    switch (args->kind) {
    case COLL_BARRIER:
        return UNKNOWN;
    case COLL_GATHER:
    case COLL_SCATTER:
        if (args->root_has_counts)
            return UNKNOWN;
        return (int64_t)buffer_bytes(is_root == (args->kind == COLL_GATHER) ? args->recv.data : args->send.data);
    case COLL_ALLGATHER:
        return blocks_bytes(&args->recv, s->size);
    case COLL_BCAST:
    case COLL_ALLTOALL:
        return args->recv.counts.values ? UNKNOWN : (int64_t)buffer_bytes(args->recv.data);
    case COLL_REDUCE_SCATTER:
        return (int64_t)buffer_bytes(reduce_scatter_input(s, args));
    default:
        return (int64_t)buffer_bytes(reduction_input(args));
    }
}

int64_t segment_bytes(int64_t bytes)
{
    return MAX(thresholds.segment_bytes, bytes / SEGMENTS_MOST);
}

/* Ranks that take turns on cores want few rounds, and others a pipeline that soon fills. */
int64_t published_segment_bytes(const struct sched *s, int64_t bytes)
{
    int64_t area = (int64_t)s->team->area_bytes, length = thresholds.segment_bytes;

    if (area)
        length = s->team->oversubscribed ? area : MIN(area, length);
    return MAX(length, bytes / SEGMENTS_MOST);
}

/* On an oversubscribed team each round that depends on another costs every rank a turn on a core, and nothing is gained
 * by overlap, so the fewest rounds win. */
static bool fans_in(struct shape call)
{
    return call.oversubscribed && call.size > 2 && call.bytes < thresholds.long_bytes;
}

static coll_builder *transfer_builder(enum coll_kind kind, struct shape call)
{
    int64_t share = call.bytes / call.size, segments = call.bytes / thresholds.segment_bytes;
    bool few_oversubscribed = call.oversubscribed && call.size <= thresholds.few_ranks;
    bool forwards_blocks = !call.oversubscribed && call.size > thresholds.few_ranks && call.bytes != UNKNOWN &&
                           call.bytes <= thresholds.short_bytes;

    switch (kind) {
    case COLL_BARRIER:
        return !call.oversubscribed ? barrier_dissemination : call.size <= 4 ? barrier_flat : barrier_rooted;
    case COLL_BCAST:
        if (call.oversubscribed || call.size <= 2 || segments < 4)
            return fans_in(call) ? bcast_linear : bcast_binomial;
        return segments >= call.size ? bcast_chain : bcast_binary;
    case COLL_GATHER:
        return forwards_blocks ? gather_binomial : gather_linear;
    case COLL_SCATTER:
        return forwards_blocks ? scatter_binomial : scatter_linear;
    case COLL_ALLGATHER:
        return few_oversubscribed || call.size <= 4 ? allgather_flat
               : share < thresholds.long_bytes      ? allgather_bruck
                                                    : allgather_ring;
    default: /* COLL_ALLTOALL */
        if (call.bytes == UNKNOWN)
            return call.swaps ? alltoall_pairwise : alltoall_flat;
        if (call.bytes <= thresholds.tiny_bytes && call.size > thresholds.few_ranks)
            return alltoall_bruck;
        return call.bytes >= thresholds.long_bytes && (call.swaps || !call.oversubscribed) ? alltoall_pairwise
                                                                                           : alltoall_flat;
    }
}

static coll_builder *reduction_builder(enum coll_kind kind, struct shape call)
{
    int64_t share = call.bytes / call.size, segments = call.bytes / thresholds.segment_bytes;
    bool flat = fans_in(call) && call.size <= thresholds.few_ranks && call.bytes <= thresholds.short_bytes;

    switch (kind) {
    case COLL_REDUCE:
        if (call.oversubscribed || call.size <= 2 || call.bytes < thresholds.segment_bytes ||
            share < thresholds.tiny_bytes)
            return fans_in(call) ? reduce_linear : reduce_binomial;
        return reduce_halving;
    case COLL_ALLREDUCE:
        /* For two ranks halving moves as much as doubling, and saves only half the combining. */
        if (call.size == 2 ? call.bytes <= 2 * thresholds.long_bytes : call.bytes < thresholds.long_bytes)
            return flat && call.size <= 4 ? allreduce_flat : fans_in(call) ? allreduce_rooted : allreduce_doubling;
        if (call.commutative && !call.oversubscribed && share >= thresholds.long_bytes && (call.size & (call.size - 1)))
            return allreduce_ring;
        return allreduce_halving;
    case COLL_REDUCE_SCATTER:
        return call.size <= 2 || share > thresholds.short_bytes ? reduce_scatter_pairwise : reduce_scatter_rooted;
    default: /* the scans */
        return flat ? scan_flat : segments >= call.size / 2 ? scan_chain : scan_doubling;
    }
}

/* NULL where two levels would save nothing. A rooted reduce-scatter gets them through its parts. */
static coll_builder *nodes_builder(enum coll_kind kind, struct shape call)
{
    const struct placement *nodes = call.nodes;
    bool short_blocks = call.bytes != UNKNOWN && call.bytes <= thresholds.short_bytes;
    bool are_many = call.size > thresholds.few_ranks && call.size >= 2 * nodes->node_count;

    switch (kind) {
    case COLL_BARRIER:
        return barrier_nodes;
    case COLL_BCAST:
        return bcast_nodes;
    case COLL_GATHER:
        return short_blocks ? gather_nodes : call.bytes == UNKNOWN && are_many ? gather_parcels : NULL;
    case COLL_SCATTER:
        return short_blocks ? scatter_nodes : call.bytes == UNKNOWN && are_many ? scatter_parcels : NULL;
    case COLL_ALLTOALL:
        return are_many && call.bytes != UNKNOWN && call.bytes <= thresholds.tiny_bytes &&
                       call.bytes * nodes->most * nodes->most <= BUNDLE_MOST
                   ? alltoall_nodes
                   : NULL;
    case COLL_ALLGATHER:
        /* A ring of consecutive ranks enters each node once, and needs no scratch. */
        return nodes->consecutive && call.bytes / call.size >= thresholds.long_bytes ? NULL : gather_nodes;
    case COLL_REDUCE:
        return reduce_nodes;
    case COLL_ALLREDUCE:
        /* The smallest node sets the number of lanes, and a few would be a bottleneck on a much larger one. */
        if (call.bytes >= thresholds.segment_bytes && call.bytes / nodes->most > thresholds.short_bytes &&
            2 * nodes->fewest > nodes->most)
            return allreduce_lanes;
        return allreduce_nodes;
    default:
        return NULL;
    }
}

static coll_builder *memory_reduction_builder(const struct sched *s, enum coll_kind kind, struct shape call)
{
    int64_t share = call.bytes / call.size;
    bool are_few = call.size <= thresholds.few_ranks, is_long = call.bytes >= thresholds.long_bytes;
    bool has_slices = are_few && is_long && share >= thresholds.publish_bytes;
    /* One rank can then combine it all in the time that the others take to have their turns. */
    bool suits_root = call.oversubscribed && call.bytes <= 2 * thresholds.long_bytes;

    switch (kind) {
    case COLL_REDUCE:
        if (call.nodes)
            return reduce_nodes;
        if (has_slices && !suits_root)
            return reduce_slices;
        if (!are_few && !call.oversubscribed)
            return NULL;
        if (call.bytes < thresholds.publish_bytes)
            return reduce_linear;
        return !is_long || suits_root ? reduce_published : NULL;
    case COLL_ALLREDUCE:
        if (!is_long)
            return call.nodes ? allreduce_nodes : NULL;
        if (suits_root && !call.nodes)
            return allreduce_rooted;
        if ((has_slices && !call.nodes) || tier_has_lanes(s->team, sched_tier(s), !call.commutative))
            return allreduce_slices;
        return call.nodes ? nodes_builder(kind, call) : NULL;
    default: /* COLL_REDUCE_SCATTER */
        return has_slices || (call.nodes && is_long && share >= thresholds.publish_bytes) ? reduce_scatter_slices
                                                                                          : NULL;
    }
}

/* For more than two ranks that share memory. NULL where messages do as well. */
static coll_builder *memory_builder(const struct sched *s, enum coll_kind kind, struct shape call)
{
    int64_t share = call.bytes / call.size;
    bool are_few = call.size <= thresholds.few_ranks;

    switch (kind) {
    case COLL_BCAST:
        return bcast_tree;
    case COLL_ALLGATHER:
        if (share >= thresholds.publish_bytes)
            return are_few || call.nodes ? allgather_published : NULL;
        return call.nodes ? gather_nodes : NULL;
    case COLL_ALLTOALL:
        /* A longer block crosses once, straight from its source. */
        return call.nodes && !are_few && call.bytes != UNKNOWN && call.bytes <= thresholds.tiny_bytes ? alltoall_lanes
                                                                                                      : NULL;
    case COLL_REDUCE:
    case COLL_ALLREDUCE:
    case COLL_REDUCE_SCATTER:
        return memory_reduction_builder(s, kind, call);
    case COLL_BARRIER:
        return call.nodes ? barrier_nodes : NULL;
    case COLL_GATHER:
    case COLL_SCATTER:
        return call.nodes && call.bytes != UNKNOWN ? nodes_builder(kind, call) : NULL;
    default:
        return NULL;
    }
}

static bool preconditions_hold(unsigned preconditions, struct shape call)
{
    unsigned holding = (call.commutative ? IF_COMMUTATIVE : 0) | (call.bytes != UNKNOWN ? IF_EQUAL_BLOCKS : 0) |
                       (call.nodes ? IF_NODES : 0) | (call.spans_nodes ? 0 : IF_ONE_NODE);

    return !(preconditions & ~holding);
}

void coll_build_local(struct sched *s, const struct coll_args *args)
{
    const struct algorithm *wanted = forced[args->kind];
    bool spans_nodes = sched_spans_nodes(s);
    bool shares_memory = !spans_nodes && s->team->area_bytes && s->size > 2;
    /* Nodes differ in how oversubscribed they are, so that counts only inside one. */
    struct shape call = {.size = s->size,
                         .oversubscribed = s->team->oversubscribed && !spans_nodes,
                         .commutative = args->op && args->op->commutative,
                         .spans_nodes = spans_nodes,
                         .swaps = args->kind == COLL_ALLTOALL && args->in_place,
                         .bytes = shared_bytes(s, args)};

    if (call.bytes == 0)
        return;

    const struct placement *parts = spans_nodes || shares_memory ? sched_parts(s, call.bytes) : NULL;

    if (parts && parts->most > 1 && (!args->op || call.commutative || parts->consecutive))
        call.nodes = parts;

    coll_builder *build = shares_memory ? memory_builder(s, args->kind, call)
                          : call.nodes  ? nodes_builder(args->kind, call)
                                        : NULL;

    if (wanted && preconditions_hold(wanted->preconditions, call))
        build = wanted->build;
    if (!build)
        build = args->op ? reduction_builder(args->kind, call) : transfer_builder(args->kind, call);
    build(s, args);
}

void coll_build(struct sched *s, const struct coll_args *args)
{
    s->reduces = args->op;
    if (s->team->inter)
        coll_build_across(s, args);
    else
        coll_build_local(s, args);
}

/* Forces the algorithm that the first `length` characters of `item` name. */
static int algorithm_force(const char *item, size_t length)
{
    char choices[256] = "", full_name[64];
    size_t used = 0, kind_length = strcspn(item, ":,");

    for (const struct algorithm *algorithm = algorithm_table; algorithm->name; algorithm++) {
        const char *kind = coll_names[algorithm->kind];
        if (strlen(kind) != kind_length || strncmp(item, kind, kind_length) != 0)
            continue;
        snprintf(full_name, sizeof full_name, "%s:%s", kind, algorithm->name);
        if (strlen(full_name) == length && strncmp(item, full_name, length) == 0) {
            forced[algorithm->kind] = algorithm;
            return OK;
        }
        used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "", full_name);
    }
    if (used)
        return FAIL(ERR_ARG, "GODWIT_ALGORITHMS: \"%.*s\" is not an algorithm. Use one of %s.", (int)length, item,
                    choices);
    for (int kind = 0; kind < COLL_KINDS; kind++)
        used += (size_t)snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "", coll_names[kind]);
    return FAIL(ERR_ARG,
                "GODWIT_ALGORITHMS: \"%.*s\" names no collective. Write a comma list of COLLECTIVE:ALGORITHM, where "
                "COLLECTIVE is one of %s.",
                (int)length, item, choices);
}

int coll_open(void)
{
    TRY(thresholds_load());
    memset(forced, 0, sizeof forced);
    for (const char *item = settings.algorithms; item && *item;) {
        size_t length = strcspn(item, ",");
        TRY(algorithm_force(item, length));
        item += length + (item[length] == ',');
    }
    return OK;
}
