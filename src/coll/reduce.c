/* Reductions of every kind.
 *
 * All but the ring keep the operands in rank order, so they serve any operator. Every rank gets the same bits,
 * because each element is either computed by one rank, or by several from the same operands in the same order.
 *
 * No builder starts by copying its input. `own` is the partial result so far: the input, until a first combine has
 * read that and written elsewhere. */
#include "base/memory.h"
#include "coll/algorithm.h"

/* Covers the rank that had nothing to combine. */
static void result_settle(struct sched *s, struct buffer result, struct buffer own)
{
    if (result.base != own.base)
        sched_copy(s, result, own);
}

/* As sched_recv_combine, while `own` is being sent. If it is also the result, the message must wait in `*spare`,
 * which starts as all zeros. */
static void combine_while_sending(struct sched *s, struct op *op, struct buffer result, struct buffer own, int peer,
                                  struct buffer *spare)
{
    bool peer_is_left = peer < s->rank;

    if (result.base != own.base) {
        sched_recv_combine(s, op, result, own, peer, peer_is_left);
        return;
    }
    if (!spare->type)
        *spare = scratch_like(s, own);
    sched_recv(s, *spare, peer);
    sched_wait(s);
    sched_combine(s, op, result, peer_is_left ? *spare : own, peer_is_left ? own : *spare);
}

/* Receives the inputs of the ranks below `end`, all at once, and combines them from right to left. */
static void combine_directly(struct sched *s, const struct coll_args *args, int end)
{
    struct buffer input = reduction_input(args), result = args->recv.data;
    struct buffer *operands = memory_zeroed((size_t)end, sizeof *operands);

    for (int peer = 0; peer < end; peer++) {
        operands[peer] = peer == s->rank ? input : scratch_like(s, input);
        if (peer != s->rank)
            sched_recv(s, operands[peer], peer);
    }
    sched_wait(s);
    struct buffer right = operands[end - 1];
    for (int peer = end - 2; peer >= 0; peer--) {
        /* In place, the result may be written only once this rank's input has been read. */
        struct buffer out = peer > s->rank ? right : result;

        sched_combine(s, args->op, out, operands[peer], right);
        right = out;
    }
    result_settle(s, result, right);
    free(operands);
}

/* One round, in which the root receives and holds (P - 1) n. */
void reduce_linear(struct sched *s, const struct coll_args *args)
{
    if (s->rank == args->root)
        combine_directly(s, args, s->size);
    else
        sched_send(s, args->send.data, args->root);
}

/* log P rounds of n. */
void reduce_binomial(struct sched *s, const struct coll_args *args)
{
    struct tree tree = tree_binomial(s, args->root);
    struct buffer own = reduction_input(args);
    struct buffer sum = tree.parent < 0 ? args->recv.data : tree.child_count ? scratch_like(s, own) : own;

    for (int i = tree.child_count - 1; i >= 0; i--, own = sum)
        sched_recv_combine(s, args->op, sum, own, tree.children[i].leader, tree.children[i].leader < s->rank);
    if (tree.parent < 0)
        result_settle(s, sum, own);
    else
        sched_send(s, own, tree.parent);
}

void reduce_to_first(struct sched *s, struct op *op, struct buffer result, struct buffer input)
{
    bool in_place = s->rank == 0 && result.base == input.base;

    coll_build_local(s,
                     &(struct coll_args){
                         .kind = COLL_REDUCE, .in_place = in_place, .op = op, .send.data = input, .recv.data = result});
}

/* Doubling and halving pair the corners of a hypercube. Where P is no power of two, the first ranks share corners
 * in twos, and the even one of each is a guest, which hands its input to the odd one. */
struct cube {
    int corners, guests;
    int corner;
    bool is_guest, is_host;
};

static struct cube cube_of(const struct sched *s)
{
    int corners = 1 << (31 - __builtin_clz((unsigned)s->size)), guests = s->size - corners;
    bool shares = s->rank < 2 * guests, odd = s->rank % 2;

    return (struct cube){corners, guests, shares ? s->rank / 2 : s->rank - guests, shares && !odd, shares && odd};
}

static int cube_rank(struct cube cube, int corner)
{
    return corner < cube.guests ? 2 * corner + 1 : corner + cube.guests;
}

/* Returns the partial result of this rank's corner: its input, or `sum` at a host. */
static struct buffer cube_enter(struct sched *s, struct cube cube, struct op *op, struct buffer sum,
                                struct buffer input)
{
    if (cube.is_host) {
        sched_recv_combine(s, op, sum, input, s->rank - 1, true);
        return sum;
    }
    if (cube.is_guest) {
        sched_send(s, input, s->rank + 1);
        sched_wait(s);
    }
    return input;
}

static void cube_leave(struct sched *s, struct cube cube, struct buffer result)
{
    if (cube.is_host)
        sched_send(s, result, s->rank - 1);
    if (cube.is_guest)
        sched_recv(s, result, s->rank + 1);
}

/* What a corner keeps of `whole` when that is cut in `parts`. Each bit of its number, lowest first, picks a half. */
static struct buffer cube_part(struct buffer whole, int corner, int parts)
{
    for (int bit = 1; bit < parts; bit *= 2) {
        int64_t half = whole.count / 2;
        whole = corner & bit ? buffer_slice(whole, half, whole.count - half) : buffer_slice(whole, 0, half);
    }
    return whole;
}

/* Leaves each corner with its part of the result in `sum`. Nearest corners meet first, which keeps rank order. */
static void cube_halve(struct sched *s, struct cube cube, struct op *op, struct buffer sum, struct buffer input)
{
    struct buffer own = cube_enter(s, cube, op, sum, input);

    if (cube.is_guest)
        return;
    for (int bit = 1; bit < cube.corners; bit *= 2, own = sum) {
        int peer = cube_rank(cube, cube.corner ^ bit);

        sched_send(s, cube_part(own, cube.corner ^ bit, 2 * bit), peer);
        sched_recv_combine(s, op, cube_part(sum, cube.corner, 2 * bit), cube_part(own, cube.corner, 2 * bit), peer,
                           peer < s->rank);
    }
    result_settle(s, sum, own);
}

/* log P rounds that move n in all, then one in which the root receives n. Guests add a round of n. */
void reduce_halving(struct sched *s, const struct coll_args *args)
{
    struct cube cube = cube_of(s);
    struct buffer input = reduction_input(args);
    struct buffer sum = s->rank == args->root ? args->recv.data : cube.is_guest ? input : scratch_like(s, input);

    cube_halve(s, cube, args->op, sum, input);
    if (s->rank == args->root) {
        for (int corner = 0; corner < cube.corners; corner++)
            if (cube_rank(cube, corner) != s->rank)
                block_recv(s, cube_part(sum, corner, cube.corners), cube_rank(cube, corner));
    } else if (!cube.is_guest) {
        block_send(s, cube_part(sum, cube.corner, cube.corners), args->root);
    }
}

/* One round of (P - 1) n from each rank. */
void allreduce_flat(struct sched *s, const struct coll_args *args)
{
    for (int distance = 1; distance < s->size; distance++)
        sched_send(s, reduction_input(args), rank_after(s, distance));
    combine_directly(s, args, s->size);
}

/* A reduce, then a broadcast. */
void allreduce_rooted(struct sched *s, const struct coll_args *args)
{
    reduce_to_first(s, args->op, args->recv.data, reduction_input(args));
    sched_wait(s);
    bcast_from_first(s, args->recv.data);
}

/* log P rounds of n. Guests add two. */
void allreduce_doubling(struct sched *s, const struct coll_args *args)
{
    struct cube cube = cube_of(s);
    struct buffer result = args->recv.data, spare = {0};
    struct buffer own = cube_enter(s, cube, args->op, result, reduction_input(args));

    if (!cube.is_guest) {
        for (int bit = 1; bit < cube.corners; bit *= 2, own = result) {
            int peer = cube_rank(cube, cube.corner ^ bit);

            sched_send(s, own, peer);
            combine_while_sending(s, args->op, result, own, peer, &spare);
        }
        result_settle(s, result, own);
    }
    cube_leave(s, cube, result);
}

static void halve_and_double(struct sched *s, struct op *op, struct buffer result, struct buffer input)
{
    struct cube cube = cube_of(s);

    cube_halve(s, cube, op, result, input);
    for (int bit = cube.corners / 2; bit > 0 && !cube.is_guest; bit /= 2) {
        int peer = cube_rank(cube, cube.corner ^ bit);

        block_recv(s, cube_part(result, cube.corner ^ bit, 2 * bit), peer);
        block_send(s, cube_part(result, cube.corner, 2 * bit), peer);
        sched_wait(s);
    }
    cube_leave(s, cube, result);
}

/* 2 log P rounds that move 2 n in all, with no scratch (Rabenseifner's algorithm). Guests add two rounds of n.
 * Two ranks that share memory have cheap rounds. They go in segments, so that a sum is still cached when it is sent. */
void allreduce_halving(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduction_input(args);
    int64_t length = input.count;

    if (s->size == 2 && s->team->area_bytes && !s->team->oversubscribed && !sched_spans_nodes(s))
        length = MAX(s->team->area_bytes / input.type->size, input.count / SEGMENTS_MOST + 1);
    for (int64_t first = 0; first < input.count; first += length)
        halve_and_double(s, args->op, segment_of(args->recv.data, first, length), segment_of(input, first, length));
}

/* Of P nearly equal parts, that of the rank `distance` places on. */
static struct buffer ring_part(const struct sched *s, struct buffer whole, int distance)
{
    int64_t part = rank_after(s, distance), least = whole.count / s->size, longer = whole.count % s->size;

    return buffer_slice(whole, part * least + MIN(part, longer), least + (part < longer));
}

/* 2 (P - 1) rounds of n / P, with no scratch. Each part goes round once to be reduced and once to be handed out. */
void allreduce_ring(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduction_input(args), result = args->recv.data, own = input;
    int next = rank_after(s, 1), previous = rank_after(s, -1);

    for (int round = 1; round < s->size; round++, own = result) {
        sched_send(s, ring_part(s, own, -round), next);
        sched_recv_combine(s, args->op, ring_part(s, result, -round - 1), ring_part(s, input, -round - 1), previous,
                           true);
    }
    result_settle(s, result, own);
    for (int round = 1; round < s->size; round++) {
        block_recv(s, ring_part(s, result, -round), previous);
        block_send(s, ring_part(s, result, 1 - round), next);
        sched_wait(s);
    }
}

/* Where the block of `rank` starts in the input of a reduce-scatter. */
static int64_t result_start(const struct coll_args *args, int rank)
{
    int64_t start = 0;

    while (rank-- > 0)
        start += reduce_scatter_count(args, rank);
    return start;
}

struct buffer reduce_scatter_input(const struct sched *s, const struct coll_args *args)
{
    return (struct buffer){reduction_input(args).base, result_start(args, s->size), args->recv.data.type};
}

void scatter_results(struct sched *s, const struct coll_args *reduce_scatter, struct buffer whole)
{
    struct buffer result = reduce_scatter->recv.data;

    if (!reduce_scatter->recv.counts.values) {
        whole.count = result.count;
        coll_build_local(s, &(struct coll_args){.kind = COLL_SCATTER, .send.data = whole, .recv.data = result});
    } else if (s->rank == 0) {
        int64_t start = result.count;
        for (int peer = 1; peer < s->size; start += reduce_scatter_count(reduce_scatter, peer++))
            block_send(s, buffer_slice(whole, start, reduce_scatter_count(reduce_scatter, peer)), peer);
        sched_copy(s, result, buffer_slice(whole, 0, result.count));
    } else {
        block_recv(s, result, 0);
    }
}

/* A reduce, then a scatter. */
void reduce_scatter_rooted(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduce_scatter_input(s, args);
    struct buffer whole = s->rank == 0 ? scratch_like(s, input) : input;

    reduce_to_first(s, args->op, whole, input);
    sched_wait(s);
    scatter_results(s, args, whole);
}

/* P - 1 rounds of b. Operands arrive from ever lower ranks and join on the left. Those that follow the wrap from
 * rank 0 to rank P - 1 belong on the right, so unless the operator commutes they make a sum of their own. */
void reduce_scatter_pairwise(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduce_scatter_input(s, args), result = args->recv.data, higher = {0};
    int64_t start = result_start(args, s->rank);
    struct buffer own = buffer_slice(input, start, result.count);
    /* In place, the result's room holds input for other ranks until the end. */
    struct buffer sum = args->in_place && start > 0 ? scratch_like(s, result) : result;

    for (int distance = 1; distance < s->size; distance++) {
        int target = rank_after(s, distance), source = rank_after(s, -distance);

        start = target == 0 ? 0 : start + reduce_scatter_count(args, target - 1);
        block_send(s, buffer_slice(input, start, reduce_scatter_count(args, target)), target);
        if (result.count == 0) {
            sched_wait(s);
        } else if (source < s->rank || args->op->commutative) {
            sched_recv_combine(s, args->op, sum, own, source, true);
            own = sum;
        } else if (higher.type) {
            sched_recv_combine(s, args->op, higher, higher, source, true);
        } else {
            higher = scratch_like(s, result);
            sched_recv(s, higher, source);
            sched_wait(s);
        }
    }
    if (higher.type) {
        sched_combine(s, args->op, higher, own, higher);
        own = higher;
    }
    result_settle(s, result, own);
}

/* One round of up to (P - 1) n from each rank. */
void scan_flat(struct sched *s, const struct coll_args *args)
{
    int end = s->rank + (args->kind == COLL_SCAN);

    for (int peer = s->rank + 1; peer < s->size; peer++)
        sched_send(s, reduction_input(args), peer);
    if (end > 0)
        combine_directly(s, args, end);
}

/* An exclusive scan is an inclusive one on ranks 1 and up, once each input has moved up a rank, which adds a round
 * of n. Returns this rank's input to the inclusive scan. */
static struct buffer scan_input(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduction_input(args), moved = args->recv.data;

    if (args->kind == COLL_SCAN)
        return input;
    if (s->rank + 1 < s->size)
        sched_send(s, input, s->rank + 1);
    if (s->rank > 0) {
        moved = args->in_place ? scratch_like(s, input) : moved;
        sched_recv(s, moved, s->rank - 1);
        sched_wait(s);
    }
    return moved;
}

/* log P rounds of n, after each of which a rank has combined twice as many inputs. */
void scan_doubling(struct sched *s, const struct coll_args *args)
{
    struct buffer own = scan_input(s, args), result = args->recv.data, spare = {0};
    int first = args->kind == COLL_EXSCAN;

    if (s->rank < first)
        return;
    for (int distance = 1; distance < s->size; distance *= 2) {
        if (s->rank + distance < s->size)
            sched_send(s, own, s->rank + distance);
        if (s->rank - distance >= first) {
            combine_while_sending(s, args->op, result, own, s->rank - distance, &spare);
            own = result;
        }
    }
    result_settle(s, result, own);
}

/* n, after P rounds that fill the pipeline. */
void scan_chain(struct sched *s, const struct coll_args *args)
{
    struct buffer input = scan_input(s, args), result = args->recv.data;
    int first = args->kind == COLL_EXSCAN;

    if (s->rank < first)
        return;
    int64_t length = MAX(1, segment_bytes((int64_t)buffer_bytes(input)) / input.type->size);
    for (int64_t at = 0; at < input.count; at += length) {
        struct buffer own = buffer_slice(input, at, MIN(length, input.count - at));
        struct buffer sum = buffer_slice(result, at, own.count);

        if (s->rank > first) {
            sched_recv_combine(s, args->op, sum, own, s->rank - 1, true);
        } else {
            result_settle(s, sum, own);
            sched_wait(s);
        }
        if (s->rank + 1 < s->size)
            sched_send(s, sum, s->rank + 1);
    }
}
