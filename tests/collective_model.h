/* What a collective call must do, worked out naively. Given a `struct call`, which all processes share, the model lays
 * out one process's two buffers and says what every word of them, gaps included, must hold afterwards. */
#pragma once

#include "random.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* In the order of enum coll_kind. */
enum kind {
    BARRIER,
    BCAST,
    GATHER,
    SCATTER,
    ALLGATHER,
    ALLTOALL,
    REDUCE,
    ALLREDUCE,
    REDUCE_SCATTER,
    SCAN,
    EXSCAN,
    KINDS
};
enum variant { EQUAL, VARYING, TYPED };
enum operation { BUILTIN_SUM, USER_SUM, USER_COMPOSE, OPERATIONS };

/* All data is 64-bit items. Item i lies at word i * stride + shift from the base. */
enum item_layout { PLAIN, PAIRED, GAPPED, BACKWARD, LAYOUTS };
static const struct {
    int items, stride, shift;
} layouts[LAYOUTS] = {{1, 1, 0}, {2, 1, 0}, {1, 2, -1}, {1, -1, 0}};

/* Processes below `split` are one group of an intercommunicator, and the rest the other; 0 makes one group. */
struct call {
    enum kind kind;
    enum variant variant;
    enum operation operation;
    int processes, split, root;
    int count; /* items in a block, or their mean */
    bool in_place;
    uint64_t seed;
};

struct range {
    int first, size;
};

/* One buffer of one process. It has no words if it is not significant there. */
struct side {
    enum item_layout layout;
    int blocks;
    int64_t *counts, *displacements; /* as MPI takes them */
    int64_t *starts;                 /* in items */
    size_t length;
    uint64_t *words, *wanted, *base;
};

struct part {
    int process;
    bool in_place;
    struct range local, remote;
    struct side send, recv;
};

static inline bool kind_reduces(enum kind kind)
{
    return kind >= REDUCE;
}

static inline bool kind_has_root(enum kind kind)
{
    return kind == BCAST || kind == GATHER || kind == SCATTER || kind == REDUCE;
}

static inline int kind_variants(enum kind kind)
{
    return kind == ALLTOALL                                                                   ? 3
           : kind == GATHER || kind == SCATTER || kind == ALLGATHER || kind == REDUCE_SCATTER ? 2
                                                                                              : 1;
}

static inline bool range_holds(struct range range, int process)
{
    return process >= range.first && process < range.first + range.size;
}

/* An item is the map x -> a x + b, with a in its upper half, and composing maps does not commute. */
static inline uint64_t item_combine(enum operation operation, uint64_t left, uint64_t right)
{
    uint32_t a = (uint32_t)(left >> 32) | 1;

    if (operation != USER_COMPOSE)
        return left + right;
    return (uint64_t)(a * ((uint32_t)(right >> 32) | 1)) << 32 | (a * (uint32_t)right + (uint32_t)left);
}

/* The body of a user's operator. */
static inline void items_combine(enum operation operation, enum item_layout layout, const void *in, void *inout,
                                 int64_t count)
{
    for (int64_t i = 0; i < count * layouts[layout].items; i++) {
        int64_t at = i * layouts[layout].stride + layouts[layout].shift;
        ((uint64_t *)inout)[at] = item_combine(operation, ((const uint64_t *)in)[at], ((uint64_t *)inout)[at]);
    }
}

static inline uint64_t call_hash(const struct call *call, int from, int to, int64_t item)
{
    uint64_t state = call->seed ^ (uint64_t)from << 52 ^ (uint64_t)to << 40 ^ (uint64_t)item;

    return random_next(&state);
}

static inline bool call_is_personal(const struct call *call)
{
    return call->kind == SCATTER || call->kind == ALLTOALL;
}

/* How many items `from` has for `to`. It is symmetric, as an exchange in place needs. */
static inline int64_t call_amount(const struct call *call, int from, int to)
{
    int other = call_is_personal(call) ? to : from;

    if (call->variant == EQUAL)
        return call->count;
    return call->count * (int64_t)(call_hash(call, from + other, from * other % 4096, -1) % 3);
}

/* A rank's share of a reduce-scatter. Both groups of an intercommunicator reach the same total. */
static inline int64_t call_share(const struct call *call, const struct part *part, int rank)
{
    int64_t mean = (int64_t)call->count * (call->split ? part->remote.size : 1);

    if (call->variant == EQUAL || (rank ^ 1) >= part->local.size)
        return mean;
    return mean + mean * ((int64_t)(call_hash(call, rank / 2, 0, -2) % 3) - 1) * (rank % 2 ? 1 : -1);
}

static inline int64_t call_shares_before(const struct call *call, const struct part *part, int rank)
{
    int64_t total = 0;

    while (rank-- > 0)
        total += call_share(call, part, rank);
    return total;
}

/* The blocks of a `w` call alternate between two types. */
static inline enum item_layout block_layout(const struct call *call, const struct side *side, int block)
{
    return call->variant == TYPED && side->layout == PAIRED && block % 2 ? PLAIN : side->layout;
}

/* One block of `items`, or with `peers` a block for each. Varying blocks lie in reverse order, with gaps. */
static inline void side_open(struct side *side, const struct call *call, const struct part *part,
                             const struct range *peers, int64_t items)
{
    uint64_t pick =
        kind_reduces(call->kind) ? call_hash(call, 0, 0, -3) : call_hash(call, part->process, side == &part->send, -3);
    bool reversed = peers && call->variant != EQUAL;
    int64_t next = 0;

    side->layout = kind_reduces(call->kind) && call->operation == BUILTIN_SUM ? PLAIN : pick % LAYOUTS;
    if (side->layout == PAIRED && call->count % 2)
        side->layout = GAPPED;
    side->blocks = peers ? peers->size : 1;
    side->counts = calloc(3 * (size_t)side->blocks, sizeof(int64_t));
    side->displacements = side->counts + side->blocks;
    side->starts = side->displacements + side->blocks;
    for (int i = 0; i < side->blocks; i++) {
        int block = reversed ? side->blocks - 1 - i : i;
        if (peers && side == &part->send)
            items = call_amount(call, part->process, peers->first + block);
        else if (peers)
            items = call_amount(call, peers->first + block, part->process);
        side->starts[block] = next;
        side->counts[block] = items / layouts[block_layout(call, side, block)].items;
        side->displacements[block] =
            call->variant == TYPED ? next * layouts[side->layout].stride * 8 : next / layouts[side->layout].items;
        next += items + (reversed ? 2 : 0);
    }
    side->length = (size_t)(next * abs(layouts[side->layout].stride) + 4);
    side->words = malloc(2 * side->length * sizeof(uint64_t));
    side->wanted = side->words + side->length;
    side->base = side->layout == BACKWARD ? side->words + side->length - 2 : side->words + 2;
}

static inline size_t side_word(const struct side *side, int block, int64_t item)
{
    return (size_t)(side->base - side->words + (side->starts[block] + item) * layouts[side->layout].stride +
                    layouts[side->layout].shift);
}

/* Makes a block hold what `from` has for `to`: afterwards, and if `now` already. */
static inline void side_put(struct side *side, const struct call *call, int block, int from, int to, bool now)
{
    for (int64_t i = 0; i < side->counts[block] * layouts[block_layout(call, side, block)].items; i++) {
        size_t word = side_word(side, block, i);
        uint64_t value = call_hash(call, from, call_is_personal(call) ? to : 0, i);

        *(now ? &side->words[word] : &side->wanted[word]) = value;
    }
}

static inline void part_open(struct part *part, const struct call *call, int process)
{
    struct range lower = {0, call->split ? call->split : call->processes};
    struct range upper = {call->split, call->processes - call->split};
    bool is_lower = range_holds(lower, process), is_root = process == call->root;

    *part = (struct part){.process = process, .local = is_lower ? lower : upper, .remote = is_lower ? upper : lower};
    part->in_place = call->in_place && (is_root || !kind_has_root(call->kind));

    bool faces_root = range_holds(part->remote, call->root), rooted = kind_has_root(call->kind);
    int64_t input = call->kind == REDUCE_SCATTER ? call_shares_before(call, part, part->local.size) : call->count;
    struct side *all = call->kind == SCATTER ? &part->send : &part->recv;
    struct side *one = call->kind == SCATTER ? &part->recv : &part->send;

    if (call->kind == BCAST) {
        if (is_root || faces_root)
            side_open(&part->recv, call, part, NULL, call->count);
    } else if (kind_reduces(call->kind)) {
        if (!part->in_place && (faces_root || !rooted))
            side_open(&part->send, call, part, NULL, input);
        if (!part->in_place && call->kind == REDUCE_SCATTER)
            side_open(&part->recv, call, part, NULL, call_share(call, part, process - part->local.first));
        else if (rooted ? is_root : call->kind != EXSCAN || process > 0 || part->in_place)
            side_open(&part->recv, call, part, NULL, input);
    } else if (call->kind != BARRIER) {
        if (is_root || !rooted)
            side_open(all, call, part, &part->remote, 0);
        if (!part->in_place && (faces_root || !rooted))
            side_open(one, call, part, call->kind == ALLTOALL ? &part->remote : NULL,
                      call->kind == SCATTER ? call_amount(call, call->root, process) : call_amount(call, process, 0));
    }
}

static inline void part_want_reduction(struct part *part, const struct call *call, const struct call *data)
{
    int rank = part->process - part->local.first;
    int sources = call->kind == SCAN ? rank + 1 : call->kind == EXSCAN ? rank : part->remote.size;
    int64_t first = call->kind == REDUCE_SCATTER ? call_shares_before(call, part, rank) : 0;
    int64_t items = call->kind == REDUCE_SCATTER ? call_share(call, part, rank) : call->count;

    for (int64_t i = 0; i < items && sources > 0; i++) {
        uint64_t sum = call_hash(data, part->remote.first, 0, first + i);
        for (int source = 1; source < sources; source++)
            sum = item_combine(call->operation, sum, call_hash(data, part->remote.first + source, 0, first + i));
        part->recv.wanted[side_word(&part->recv, 0, i)] = sum;
    }
}

/* Fills the buffers with fresh data, which `generation` selects, and works out the results. */
static inline void part_fill(struct part *part, const struct call *call, uint64_t generation)
{
    struct side *send = &part->send, *recv = &part->recv;
    struct call data = *call;
    int me = part->process, first = part->remote.first;

    data.seed += generation << 32;
    for (struct side *side = send; side; side = side == send ? recv : NULL)
        for (size_t i = 0; i < side->length; i++)
            side->words[i] = call_hash(&data, me, side == send, -4);
    for (int block = 0; block < send->blocks; block++)
        side_put(send, &data, block, me, first + block, true);
    for (int block = 0; block < recv->blocks; block++) {
        bool all_input = call->kind == ALLTOALL || kind_reduces(call->kind);
        if (call->kind == BCAST ? me == call->root : part->in_place && (all_input || block == me))
            side_put(recv, &data, block, me, block, true);
    }
    for (struct side *side = send; side; side = side == send ? recv : NULL)
        if (side->length)
            memcpy(side->wanted, side->words, side->length * sizeof(uint64_t));
    for (int block = 0; block < recv->blocks; block++) {
        if (kind_reduces(call->kind))
            part_want_reduction(part, call, &data);
        else
            side_put(recv, &data, block, call->kind == BCAST || call->kind == SCATTER ? call->root : first + block, me,
                     false);
    }
}

static inline void call_print(const struct call *call)
{
    fprintf(stderr, "in kind %d, variant %d, operation %d, %d processes split at %d, root %d, count %d, in place %d\n",
            call->kind, call->variant, call->operation, call->processes, call->split, call->root, call->count,
            call->in_place);
}

static inline bool part_is_right(const struct part *part)
{
    for (const struct side *side = &part->send; side; side = side == &part->send ? &part->recv : NULL) {
        for (size_t i = 0; i < side->length; i++) {
            if (side->words[i] != side->wanted[i]) {
                fprintf(stderr, "process %d: word %zu of the %s buffer, in layout %d, is wrong\n", part->process, i,
                        side == &part->send ? "send" : "receive", side->layout);
                return false;
            }
        }
    }
    return true;
}

static inline void part_close(struct part *part)
{
    free(part->send.counts);
    free(part->send.words);
    free(part->recv.counts);
    free(part->recv.words);
}

/* A call of that kind at random, but for its root and count, which are 0. */
static inline struct call call_draw(uint64_t *state, enum kind kind, int processes, int split)
{
    struct call call = {.kind = kind, .processes = processes, .split = split};

    call.variant = (enum variant)random_below(state, kind_variants(kind));
    call.operation = (enum operation)random_below(state, OPERATIONS);
    call.in_place = random_below(state, 2) && !split && kind > BCAST;
    call.seed = random_next(state);
    return call;
}
