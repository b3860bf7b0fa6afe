/* Reductions on the node's memory. Each rank publishes what the others need of it, and combines its own
 * slice straight from their areas. Long data goes in segments, which stay in the caches and fit those areas.
 *
 * A slice is combined by one rank, from its own operand outwards, so the order is that of the ranks. */
#include "base/memory.h"
#include "coll/algorithm.h"

/* With parts of two ranks, enough for any node. */
enum { TIERS_MOST = 32 };

/* Each takes several steps for each peer, and a schedule must stay small enough to be kept. */
enum { SLICED_SEGMENTS_MOST = 128 };

static struct buffer slice_of(struct buffer whole, int rank, int size)
{
    int64_t least = whole.count / size, longer = whole.count % size;

    return buffer_slice(whole, rank * least + MIN(rank, longer), least + (rank < longer));
}

/* In elements. */
static int64_t segment_length(const struct sched *s, struct buffer input)
{
    int64_t fitting = published_segment_bytes(s, (int64_t)buffer_bytes(input)) / input.type->size;

    return MAX(MAX(fitting, input.count / SLICED_SEGMENTS_MOST), 1);
}

void combine_all(struct sched *s, struct op *op, struct buffer out, struct buffer own)
{
    for (int step = 1; step < s->size && out.count; step++, own = out) {
        int peer = step <= s->rank ? s->rank - step : step;

        sched_combine_from(s, op, out, own, peer, peer < s->rank);
    }
    sched_wait(s);
    if (out.base != own.base)
        sched_copy(s, out, own);
}

static void slices_reduce(struct sched *s, struct op *op, struct buffer result, struct buffer input)
{
    for (int distance = 1; distance < s->size; distance++) {
        int peer = rank_after(s, -distance);

        block_publish(s, slice_of(input, peer, s->size), peer);
    }
    combine_all(s, op, result, slice_of(input, s->rank, s->size));
}

static void slices_share(struct sched *s, struct buffer whole)
{
    struct buffer own = slice_of(whole, s->rank, s->size);

    sched_publish(s, own, s->size - 1);
    for (int distance = 1; distance < s->size; distance++)
        block_send(s, own, rank_after(s, distance));
    for (int distance = 1; distance < s->size; distance++)
        block_recv(s, slice_of(whole, rank_after(s, -distance), s->size), rank_after(s, -distance));
    sched_wait(s);
}

/* This rank's lane at each tier, from the top, and last its innermost part. Returns how many. */
static int lanes_list(struct sched *s, const struct coll_args *args, struct subteam lanes[TIERS_MOST])
{
    struct tier *tier = sched_tier(s);
    int count = 0;

    if ((s->size <= thresholds.few_ranks && !tier_parts(s->team, tier, thresholds.long_bytes)) ||
        !tier_has_lanes(s->team, tier, !args->op->commutative)) {
        lanes[0] = (struct subteam){s->members, s->size, s->rank, NULL};
        return 1;
    }
    for (; tier->parts; tier = tier->inner)
        lanes[count++] = (struct subteam){tier_cross_section(tier, tier->inner->rank, -1), tier->parts->node_count,
                                          tier->parts->node_of[tier->rank], NULL};
    lanes[count] = (struct subteam){tier->members, tier->size, tier->rank, NULL};
    return count + 1;
}

/* Two rounds for each tier and segment, which copy 3 n in all. A slice is sliced again at each tier, so only a small
 * share of the data leaves a cache. */
void allreduce_slices(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduction_input(args), wholes[TIERS_MOST + 1];
    int64_t length = segment_length(s, input);
    struct subteam lanes[TIERS_MOST], outer = {s->members, s->size, s->rank, s->tier};
    int count = lanes_list(s, args, lanes);

    for (int64_t first = 0; first < input.count; first += length) {
        struct buffer own = segment_of(input, first, length);

        wholes[count] = segment_of(args->recv.data, first, length);
        for (int lane = count - 1; lane >= 0; own = wholes[lane--]) {
            sched_enter(s, lanes[lane]);
            wholes[lane] = slice_of(wholes[lane + 1], s->rank, s->size);
            slices_reduce(s, args->op, wholes[lane], own);
        }
        for (int lane = 0; lane < count; lane++) {
            sched_enter(s, lanes[lane]);
            slices_share(s, wholes[lane + 1]);
        }
    }
    sched_enter(s, outer);
    for (int lane = 0; lane < count - 1; lane++)
        free((void *)lanes[lane].members);
}

/* Two rounds for each segment, which copy 2 n on each rank and 3 n on the root. */
void reduce_slices(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduction_input(args);
    int64_t length = segment_length(s, input);
    bool is_root = s->rank == args->root;
    struct buffer sum = slice_of(segment_of(input, 0, length), s->rank, s->size);

    if (!is_root)
        sum = scratch_like(s, sum);
    for (int64_t first = 0; first < input.count; first += length) {
        struct buffer own = segment_of(input, first, length);
        struct buffer result = is_root ? segment_of(args->recv.data, first, length) : own;
        struct buffer slice = slice_of(result, s->rank, s->size);

        slice = is_root ? slice : buffer_slice(sum, 0, slice.count);
        slices_reduce(s, args->op, slice, own);
        if (!is_root)
            block_publish(s, slice, args->root);
        for (int peer = 0; is_root && peer < s->size; peer++)
            if (peer != s->rank)
                block_recv(s, slice_of(result, peer, s->size), peer);
        sched_wait(s);
    }
}

/* One round, in which the root combines (P - 1) n from where the others have put it. */
void reduce_published(struct sched *s, const struct coll_args *args)
{
    if (s->rank == args->root)
        combine_all(s, args->op, args->recv.data, reduction_input(args));
    else
        block_publish(s, args->send.data, args->root);
}
