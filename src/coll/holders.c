/* Long all-gathers and reduce-scatters along a node's tree, so that a block crosses into each part once, or out of it.
 *
 * In each tier a block has one *holder*, which at the top is its owner. The holder has a *deputy* in each part of the
 * tier: the rank at its own place there, so the work is spread evenly. That deputy is the block's holder in the tier
 * below. An all-gather goes down the tiers, from holders to deputies, and a reduce-scatter comes up.
 *
 * A rank deals with the blocks that it holds one in a turn, and long ones in segments, which fit its area. */
#include "base/memory.h"
#include "coll/algorithm.h"

/* Of all blocks together. Each takes several steps, and a schedule must stay small enough to be kept. */
enum { PIECES_MOST = 2048 };

/* One tier's share of a call. Ranks are those of the tier, and blocks are numbered by the ranks of the call. */
struct stage {
    struct subteam ranks;
    const struct placement *parts; /* at the bottom, of one rank each */
    int *places;                   /* by rank: its rank in its part */
    int turns;
    int *blocks; /* by turn and holder, or -1 */
    struct stage *above, *below;
};

static int deputy_in(const struct stage *stage, int part, int holder)
{
    const struct placement *parts = stage->parts;

    return parts->ranks[parts->starts[part] + stage->places[holder] % placement_node_size(parts, part)];
}

static bool is_deputy_for(const struct stage *stage, int holder)
{
    int rank = stage->ranks.rank;

    return holder != rank && deputy_in(stage, stage->parts->node_of[rank], holder) == rank;
}

static int block_held(const struct stage *stage, int turn, int holder)
{
    return stage->blocks[turn * stage->ranks.size + holder];
}

static int *numbers_rising(int count)
{
    int *numbers = memory_resize(NULL, (size_t)count, sizeof *numbers);

    for (int i = 0; i < count; i++)
        numbers[i] = i;
    return numbers;
}

static struct placement *parts_of_one(int size)
{
    int *labels = numbers_rising(size);
    struct placement *parts = placement_new(size, labels, size);

    free(labels);
    return parts;
}

/* `holders` has one for each block. It is left with those of the tier below. */
static struct stage *stage_new(struct subteam ranks, const struct placement *parts, int *holders, int block_count)
{
    struct stage *stage = NEW(struct stage);
    size_t size = (size_t)ranks.size;
    int *counts = memory_zeroed(size, sizeof *counts);

    *stage = (struct stage){ranks, parts, .places = memory_zeroed(size, sizeof *stage->places)};
    for (int i = 0; i < ranks.size; i++)
        stage->places[parts->ranks[i]] = i - parts->starts[parts->node_of[parts->ranks[i]]];
    for (int block = 0; block < block_count; block++) {
        int holder = holders[block], turn = counts[holder]++;

        if (turn >= stage->turns || !stage->blocks) {
            stage->blocks = memory_resize(stage->blocks, (size_t)++stage->turns * size, sizeof *stage->blocks);
            memset(stage->blocks + (size_t)turn * size, -1, size * sizeof *stage->blocks);
        }
        stage->blocks[turn * ranks.size + holder] = block;
        holders[block] = stage->places[deputy_in(stage, parts->node_of[ranks.rank], holder)];
    }
    free(counts);
    return stage;
}

/* Returns the top one. With `in_order`, a tier whose parts are not ranges of ranks is left undivided. */
static struct stage *stages_new(const struct sched *s, int64_t bytes, bool in_order)
{
    struct subteam ranks = {s->members, s->size, s->rank, sched_parts(s, bytes) ? sched_tier(s) : NULL};
    struct stage *top = NULL, *above = NULL;
    int *holders = numbers_rising(s->size);

    for (;; ranks = tier_subteam(ranks.tier->inner)) {
        const struct placement *parts = tier_parts(s->team, ranks.tier, bytes);
        bool is_bottom = !ranks.tier || !parts || (in_order && !parts->consecutive);
        struct stage *stage = stage_new(ranks, is_bottom ? parts_of_one(ranks.size) : parts, holders, s->size);

        stage->above = above;
        *(above ? &above->below : &top) = stage;
        above = stage;
        if (is_bottom)
            break;
    }
    free(holders);
    return top;
}

static void stages_free(struct stage *stage)
{
    for (struct stage *below; stage; stage = below) {
        below = stage->below;
        if (!below)
            free((void *)stage->parts);
        free(stage->places);
        free(stage->blocks);
        free(stage);
    }
}

/* The same segment of each block. With no `length` blocks are whole, and can be of any type. */
struct cut {
    int64_t first, length;
};

static struct buffer piece_of(const struct buffer *blocks, int block, struct cut cut)
{
    if (block < 0)
        return buffer_of_bytes(NULL, 0);
    return cut.length ? segment_of(blocks[block], cut.first, cut.length) : blocks[block];
}

static void turn_hand_down(struct sched *s, const struct stage *stage, int turn, const struct buffer *blocks,
                           struct cut cut)
{
    struct buffer held = piece_of(blocks, block_held(stage, turn, s->rank), cut);
    int parts = stage->parts->node_count, own = stage->parts->node_of[s->rank];

    sched_wait(s);
    sched_publish(s, held, parts - 1);
    for (int distance = 1; distance < parts; distance++)
        block_send(s, held, deputy_in(stage, (own + distance) % parts, s->rank));
    for (int distance = 1; distance < s->size; distance++) {
        int holder = rank_after(s, -distance);

        if (is_deputy_for(stage, holder))
            block_recv(s, piece_of(blocks, block_held(stage, turn, holder), cut), holder);
    }
}

/* A round for each turn and segment. Each rank reads (P - 1) b, and in innermost parts of L ranks writes P b / L. */
void allgather_published(struct sched *s, const struct coll_args *args)
{
    struct subteam outer = {s->members, s->size, s->rank, s->tier};
    struct stage *top = stages_new(s, blocks_bytes(&args->recv, s->size), false);
    struct buffer *blocks = memory_zeroed((size_t)s->size, sizeof *blocks);
    int64_t longest = 0;

    for (int rank = 0; rank < s->size; rank++)
        longest = MAX(longest, (int64_t)buffer_bytes(block_at(&args->recv, rank)));

    int64_t length = MAX(published_segment_bytes(s, longest), longest / MAX(PIECES_MOST / s->size, 1));
    bool is_cut = longest > length;

    for (int rank = 0; rank < s->size; rank++) {
        blocks[rank] = rank == s->rank ? own_block(s, args) : block_at(&args->recv, rank);
        if (is_cut)
            blocks[rank] = packed_open(s, blocks[rank], rank == s->rank);
    }
    for (int64_t first = 0; first < longest; first += length) {
        for (const struct stage *stage = top; stage; stage = stage->below) {
            sched_enter(s, stage->ranks);
            for (int turn = 0; turn < stage->turns; turn++)
                turn_hand_down(s, stage, turn, blocks, (struct cut){first, is_cut ? length : 0});
        }
    }
    sched_enter(s, outer);
    if (!args->in_place)
        sched_copy(s, block_at(&args->recv, s->rank), args->send.data);
    for (int rank = 0; is_cut && rank < s->size; rank++)
        if (rank != s->rank)
            packed_close(s, block_at(&args->recv, rank), blocks[rank]);
    free(blocks);
    stages_free(top);
}

/* A reduce-scatter, at one segment. */
struct summing {
    struct op *op;
    struct cut cut;
    int own_block;
    struct buffer *inputs; /* by block */
    struct buffer *sums;   /* of those that this rank holds: room for its own, and for one segment of each other */
};

static struct buffer sum_of(struct sched *s, const struct summing *summing, int block)
{
    struct buffer input = piece_of(summing->inputs, block, summing->cut);

    if (!input.count)
        return input;
    if (block == summing->own_block)
        return piece_of(summing->sums, block, summing->cut);
    if (!summing->sums[block].type)
        summing->sums[block] = scratch_like(s, input);
    return buffer_slice(summing->sums[block], 0, input.count);
}

/* What this rank's part has made of a block so far. */
static struct buffer operand_of(struct sched *s, const struct stage *stage, const struct summing *summing, int block)
{
    return stage->below ? sum_of(s, summing, block) : piece_of(summing->inputs, block, summing->cut);
}

static void stage_sum_up(struct sched *s, const struct stage *stage, const struct summing *summing)
{
    int parts = stage->parts->node_count, rank = stage->ranks.rank;
    int *deputies = memory_resize(NULL, (size_t)parts, sizeof *deputies);

    for (int part = 0; part < parts; part++) {
        int deputy = deputy_in(stage, part, rank);

        deputies[part] = stage->ranks.members ? stage->ranks.members[deputy] : deputy;
    }
    for (int turn = 0; turn < stage->turns; turn++) {
        int held = block_held(stage, turn, rank);

        sched_enter(s, stage->ranks);
        for (int distance = 1; distance < s->size; distance++) {
            int holder = rank_after(s, -distance);

            if (is_deputy_for(stage, holder))
                block_publish(s, operand_of(s, stage, summing, block_held(stage, turn, holder)), holder);
        }
        sched_enter(s, (struct subteam){deputies, parts, stage->parts->node_of[rank], NULL});
        combine_all(s, summing->op, sum_of(s, summing, held), operand_of(s, stage, summing, held));
    }
    sched_enter(s, stage->ranks);
    free(deputies);
}

/* A round for each turn and segment, which copy little more than 2 n in all. */
void reduce_scatter_slices(struct sched *s, const struct coll_args *args)
{
    struct subteam outer = {s->members, s->size, s->rank, s->tier};
    struct buffer input = reduce_scatter_input(s, args), result = args->recv.data;
    struct buffer *inputs = memory_zeroed(2 * (size_t)s->size, sizeof *inputs), *sums = inputs + s->size;
    struct stage *top = stages_new(s, (int64_t)buffer_bytes(input), !args->op->commutative), *bottom = top;
    int64_t longest = 0, start = 0;

    while (bottom->below)
        bottom = bottom->below;
    for (int rank = 0; rank < s->size; start += inputs[rank++].count) {
        inputs[rank] = buffer_slice(input, start, reduce_scatter_count(args, rank));
        longest = MAX(longest, inputs[rank].count);
    }
    /* In place, the result's room holds input for other ranks until the end. */
    sums[s->rank] = args->in_place && inputs[s->rank].base != result.base ? scratch_like(s, result) : result;

    int64_t in_a_turn = top->below ? MIN(thresholds.fan, s->size) : s->size;
    int64_t fitting = published_segment_bytes(s, 0) / in_a_turn / input.type->size;
    int64_t length = MAX(MAX(fitting, longest / MAX(PIECES_MOST / s->size, 1)), 1);
    struct summing summing = {args->op, {0, length}, s->rank, inputs, sums};

    for (; summing.cut.first < longest; summing.cut.first += length)
        for (const struct stage *stage = bottom; stage; stage = stage->above)
            stage_sum_up(s, stage, &summing);
    sched_enter(s, outer);
    sched_copy(s, result, sums[s->rank]);
    free(inputs);
    stages_free(top);
}
