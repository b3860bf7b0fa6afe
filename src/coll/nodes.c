/* Collectives by parts, so that data crosses to each node once, and then to each package and cache. "Node" stands here
 * for a part of any tier of the team's tree.
 *
 * Each is made of ordinary collectives on two kinds of sub-team: the ranks of one node, which may go by parts again,
 * and one rank from each node. That rank is the node's leader: the root on the root's node, and elsewhere the lowest
 * rank. Both kinds keep the order of the placement, so a reduction keeps rank order where each node holds consecutive
 * ranks. */
#include "base/memory.h"
#include "coll/algorithm.h"
#include "datatype/recipe.h"

/* This rank's view of a call. A local rank is a rank of the node's sub-team. */
struct levels {
    const struct tier *tier;
    const struct placement *placement;
    int root, node;
    const int *node_peers; /* by local rank */
    int local_size, local_rank, local_leader;
    bool leads;
};

static struct levels levels_of(const struct sched *s, int root)
{
    const struct tier *tier = sched_tier(s);
    int node = tier->parts->node_of[s->rank], local_leader = tier_inner_root(tier, root);

    return (struct levels){.tier = tier,
                           .placement = tier->parts,
                           .root = root,
                           .node = node,
                           .node_peers = tier->parts->ranks + tier->parts->starts[node],
                           .local_size = tier->inner->size,
                           .local_rank = tier->inner->rank,
                           .local_leader = local_leader,
                           .leads = tier->inner->rank == local_leader};
}

static struct subteam enter_part(struct sched *s)
{
    sched_wait(s);
    return sched_enter(s, tier_subteam(sched_tier(s)->inner));
}

void build_in_part(struct sched *s, const struct coll_args *args)
{
    struct subteam outer = enter_part(s);

    coll_build_local(s, args);
    sched_enter(s, outer);
}

static void build_inside(struct sched *s, const struct levels *at, struct coll_args args)
{
    args.root = at->local_leader;
    build_in_part(s, &args);
}

/* On the leaders, or on a lane: the ranks that have the same local rank on every node. */
static void build_between(struct sched *s, const struct levels *at, struct coll_args args)
{
    int *members = tier_cross_section(at->tier, at->leads ? 0 : at->local_rank, at->leads ? at->root : -1);
    struct subteam outer = sched_enter(s, (struct subteam){members, at->placement->node_count, at->node, NULL});

    args.root = at->placement->node_of[at->root];
    sched_wait(s);
    s->between_nodes = at->tier->spans_nodes;
    coll_build_local(s, &args);
    s->between_nodes = false;
    sched_enter(s, outer);
    free(members);
}

static void barrier_half_inside(struct sched *s, bool arriving)
{
    struct subteam outer = enter_part(s);

    barrier_half(s, arriving);
    sched_enter(s, outer);
}

/* Up each node's tree, a barrier of the leaders, and down again. */
void barrier_nodes(struct sched *s, const struct coll_args *args)
{
    struct levels at = levels_of(s, 0);

    barrier_half_inside(s, true);
    if (at.leads)
        build_between(s, &at, *args);
    barrier_half_inside(s, false);
}

/* A broadcast to the leaders, then one on each node. */
void bcast_nodes(struct sched *s, const struct coll_args *args)
{
    struct levels at = levels_of(s, args->root);

    if (at.leads)
        build_between(s, &at, *args);
    build_inside(s, &at, *args);
}

/* Reduces each node's inputs into its leader's `sum`. */
static void reduce_inside(struct sched *s, const struct levels *at, const struct coll_args *args, struct buffer sum)
{
    build_inside(s, at,
                 (struct coll_args){.kind = COLL_REDUCE,
                                    .in_place = args->in_place && at->leads,
                                    .op = args->op,
                                    .send.data = reduction_input(args),
                                    .recv.data = sum});
}

/* A reduce on each node, then one of the leaders. */
void reduce_nodes(struct sched *s, const struct coll_args *args)
{
    struct levels at = levels_of(s, args->root);
    bool is_root = s->rank == args->root;
    struct buffer sum = at.leads && !is_root ? scratch_like(s, args->send.data) : args->recv.data;

    reduce_inside(s, &at, args, sum);
    if (at.leads)
        build_between(
            s, &at,
            (struct coll_args){
                .kind = COLL_REDUCE, .in_place = is_root, .op = args->op, .send.data = sum, .recv.data = sum});
}

static void allreduce_between(struct sched *s, const struct levels *at, struct op *op, struct buffer sum)
{
    build_between(s, at, (struct coll_args){.kind = COLL_ALLREDUCE, .in_place = true, .op = op, .recv.data = sum});
}

/* A reduce on each node, an all-reduce of the leaders, and a broadcast on each node. */
void allreduce_nodes(struct sched *s, const struct coll_args *args)
{
    struct levels at = levels_of(s, 0);

    reduce_inside(s, &at, args, args->recv.data);
    if (at.leads)
        allreduce_between(s, &at, args->op, args->recv.data);
    build_inside(s, &at, (struct coll_args){.kind = COLL_BCAST, .recv.data = args->recv.data});
}

/* Room for the counts of `blocks` blocks, and after them their displacements. */
static int64_t *counts_new(int blocks)
{
    return memory_zeroed(2 * (size_t)blocks, sizeof(int64_t));
}

/* Lays the blocks end to end from the start of `data`. Equal ones need no arrays, and have more algorithms. */
static struct blocks blocks_in_a_row(struct buffer data, int64_t *counts, int blocks)
{
    int64_t *displacements = counts + blocks;
    bool equal = true;

    for (int i = 1; i < blocks; i++) {
        displacements[i] = displacements[i - 1] + counts[i - 1];
        equal &= counts[i] == counts[0];
    }
    data.count = counts[0];
    return equal ? (struct blocks){.data = data}
                 : (struct blocks){.data = data, .counts = {counts, true}, .displacements = {displacements, true}};
}

/* With L ranks on the smallest node: a reduce-scatter on each node, L all-reduces of n / L side by side, and an
 * all-gather on each node. So L ranks of each node share the work of the network. */
void allreduce_lanes(struct sched *s, const struct coll_args *args)
{
    struct levels at = levels_of(s, 0);
    int lanes = at.placement->fewest;
    int64_t count = args->recv.data.count, *counts = counts_new(at.local_size);

    for (int lane = 0; lane < lanes; lane++)
        counts[lane] = count / lanes + (lane < count % lanes);

    struct blocks parts = blocks_in_a_row(args->recv.data, counts, at.local_size);
    struct buffer own = block_at(&parts, at.local_rank);

    /* In place, the result is this rank's own block of the input, which every reduce-scatter allows. */
    build_inside(s, &at,
                 (struct coll_args){.kind = COLL_REDUCE_SCATTER,
                                    .op = args->op,
                                    .send.data = reduction_input(args),
                                    .recv = {.data = own, .counts = parts.counts}});
    if (at.local_rank < lanes)
        allreduce_between(s, &at, args->op, own);
    build_inside(s, &at, (struct coll_args){.kind = COLL_ALLGATHER, .in_place = true, .recv = parts});
    free(counts);
}

/* The ranks' blocks, packed in the order of the placement, so that those of a node are one message. */
struct packing {
    struct buffer whole, of_node;
    struct blocks by_node, by_local_rank;
    int64_t *node_counts, *local_counts;
};

/* `blocks` gives only the sizes. A rank that does not hold the whole has room for its node's part if it leads. */
static struct packing packing_open(struct sched *s, const struct levels *at, const struct blocks *blocks,
                                   bool holds_whole)
{
    const struct placement *placement = at->placement;
    struct packing packing = {.node_counts = counts_new(placement->node_count),
                              .local_counts = counts_new(at->local_size)};

    for (int node = 0; !blocks->counts.values && node < placement->node_count; node++)
        packing.node_counts[node] = blocks_bytes(blocks, placement_node_size(placement, node));
    for (int rank = 0; blocks->counts.values && rank < s->size; rank++)
        packing.node_counts[placement->node_of[rank]] += (int64_t)buffer_bytes(block_at(blocks, rank));
    for (int local_rank = 0; local_rank < at->local_size; local_rank++)
        packing.local_counts[local_rank] = (int64_t)buffer_bytes(block_at(blocks, at->node_peers[local_rank]));
    packing.whole = sched_scratch(s,
                                  holds_whole ? blocks_bytes(blocks, s->size)
                                  : at->leads ? packing.node_counts[at->node]
                                              : 0,
                                  datatype_byte);
    packing.by_node = blocks_in_a_row(packing.whole, packing.node_counts, placement->node_count);
    packing.of_node = holds_whole ? block_at(&packing.by_node, at->node) : packing.whole;
    packing.by_local_rank = blocks_in_a_row(packing.of_node, packing.local_counts, at->local_size);
    return packing;
}

static void packing_close(struct packing *packing)
{
    free(packing->node_counts);
    free(packing->local_counts);
}

/* Equal blocks without gaps, as one buffer in the order of the placement. Release its type. */
static struct buffer placed_view(const struct placement *placement, int size, struct buffer first)
{
    struct buffer run = buffer_run(first, 0, buffer_bytes(first));

    if (placement->consecutive) {
        datatype_retain(run.type);
        return buffer_slice(run, 0, size * run.count);
    }

    struct recipe *recipe = recipe_new(COMBINER_INDEXED_BLOCK, 2 + (int64_t)size, 1);

    recipe->numbers[0] = size;
    recipe->numbers[1] = run.count;
    for (int i = 0; i < size; i++)
        recipe->numbers[2 + i] = placement->ranks[i] * run.count;
    recipe->types[0] = run.type;
    return (struct buffer){run.base, 1, datatype_create_own(recipe, "the blocks of a collective")};
}

void placed_copy(struct sched *s, const struct placement *placement, struct buffer whole, const struct blocks *blocks,
                 bool to_whole)
{
    struct buffer part = buffer_slice(whole, 0, 0);

    sched_wait(s);
    /* A step takes far more memory than a short block. */
    if (!blocks->counts.values && buffer_is_direct(blocks->data)) {
        struct buffer view = placed_view(placement, s->size, blocks->data);

        part = buffer_slice(whole, 0, (int64_t)buffer_bytes(view));
        sched_copy(s, to_whole ? part : view, to_whole ? view : part);
        datatype_release(view.type);
        return;
    }
    for (int i = 0; i < s->size; i++) {
        struct buffer block = block_at(blocks, placement->ranks[i]);

        part = buffer_slice(part, part.count, (int64_t)buffer_bytes(block));
        sched_copy(s, to_whole ? part : block, to_whole ? block : part);
    }
}

/* A gather or a scatter between `one` on each rank and `all` on the root. */
static struct coll_args rooted_args(enum coll_kind kind, struct buffer one, struct blocks all, bool in_place)
{
    struct blocks single = {.data = one};

    return (struct coll_args){.kind = kind,
                              .in_place = in_place,
                              .root_has_counts = all.counts.values != NULL,
                              .send = kind == COLL_GATHER ? single : all,
                              .recv = kind == COLL_GATHER ? all : single};
}

/* A gather on each node, one of the leaders, and a copy of it all. For an all-gather the leaders all-gather, and
 * then each broadcasts on its node. */
void gather_nodes(struct sched *s, const struct coll_args *args)
{
    bool to_all = args->kind == COLL_ALLGATHER, receives = to_all || s->rank == args->root;
    struct levels at = levels_of(s, to_all ? 0 : args->root);
    struct packing packing = packing_open(s, &at, receives ? &args->recv : &args->send, receives);

    build_inside(s, &at, rooted_args(COLL_GATHER, own_block(s, args), packing.by_local_rank, false));
    if (at.leads && to_all)
        build_between(s, &at, (struct coll_args){.kind = COLL_ALLGATHER, .in_place = true, .recv = packing.by_node});
    else if (at.leads)
        build_between(s, &at, rooted_args(COLL_GATHER, packing.of_node, packing.by_node, receives));
    if (to_all)
        build_inside(s, &at, (struct coll_args){.kind = COLL_BCAST, .recv.data = packing.whole});
    if (receives)
        placed_copy(s, at.placement, packing.whole, &args->recv, false);
    packing_close(&packing);
}

/* A copy of it all, a scatter to the leaders, and one on each node. */
void scatter_nodes(struct sched *s, const struct coll_args *args)
{
    bool is_root = s->rank == args->root;
    struct levels at = levels_of(s, args->root);
    struct packing packing = packing_open(s, &at, is_root ? &args->send : &args->recv, is_root);

    if (is_root)
        placed_copy(s, at.placement, packing.whole, &args->send, true);
    if (at.leads)
        build_between(s, &at, rooted_args(COLL_SCATTER, packing.of_node, packing.by_node, is_root));
    build_inside(s, &at, rooted_args(COLL_SCATTER, args->recv.data, packing.by_local_rank, args->in_place));
    packing_close(&packing);
}
