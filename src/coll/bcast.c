/* Broadcasts, and the tree that the other rooted collectives share with them. */
#include "coll/algorithm.h"

struct tree tree_binomial(const struct sched *s, int root)
{
    struct branch at = {root, 0, s->size};
    struct tree tree = {.parent = -1, .own = at};

    while (at.end - at.first > 1) {
        int middle = at.first + (at.end - at.first) / 2;
        struct branch lower = {at.first, at.first, middle}, upper = {middle, middle, at.end};
        struct branch *kept = at.leader < middle ? &lower : &upper, *given = kept == &lower ? &upper : &lower;

        kept->leader = at.leader;
        if (s->rank == kept->leader)
            tree.children[tree.child_count++] = *given;
        if (s->rank == given->leader) {
            tree.parent = kept->leader;
            tree.own = *given;
        }
        at = s->rank < middle ? lower : upper;
    }
    return tree;
}

/* One round, in which the root sends (P - 1) n. */
void bcast_linear(struct sched *s, const struct coll_args *args)
{
    if (s->rank != args->root) {
        sched_recv(s, args->recv.data, args->root);
        return;
    }
    for (int distance = 1; distance < s->size; distance++)
        sched_send(s, args->recv.data, rank_after(s, distance));
}

/* log P rounds of n. */
void bcast_binomial(struct sched *s, const struct coll_args *args)
{
    struct tree tree = tree_binomial(s, args->root);

    if (tree.parent >= 0) {
        sched_recv(s, args->recv.data, tree.parent);
        sched_wait(s);
    }
    for (int i = 0; i < tree.child_count; i++)
        sched_send(s, args->recv.data, tree.children[i].leader);
}

struct buffer packed_open(struct sched *s, struct buffer data, bool fill)
{
    if (buffer_is_contiguous(data))
        return buffer_run(data, 0, buffer_bytes(data));

    struct buffer packed = sched_scratch(s, (int64_t)buffer_bytes(data), datatype_byte);

    if (fill)
        sched_copy(s, packed, data);
    return packed;
}

void packed_close(struct sched *s, struct buffer data, struct buffer packed)
{
    if (!buffer_is_contiguous(data)) {
        sched_wait(s);
        sched_copy(s, data, packed);
    }
}

/* Segments flow down a heap-shaped tree: a rank passes each on while the next one arrives. */
static void bcast_pipeline(struct sched *s, struct buffer data, int root, int fanout)
{
    int64_t bytes = (int64_t)buffer_bytes(data), length = segment_bytes(bytes);
    int place = rank_after(s, -root), first_child = place * fanout + 1;
    struct buffer packed = packed_open(s, data, place == 0);

    for (int64_t at = 0; at < bytes; at += length) {
        struct buffer segment = buffer_slice(packed, at, MIN(length, bytes - at));

        if (place > 0)
            sched_recv(s, segment, ((place - 1) / fanout + root) % s->size);
        sched_wait(s);
        for (int child = first_child; child < MIN(first_child + fanout, s->size); child++)
            sched_send(s, segment, (child + root) % s->size);
    }
    if (place > 0)
        packed_close(s, data, packed);
}

/* 2 n, after log P rounds that fill the pipeline. */
void bcast_binary(struct sched *s, const struct coll_args *args)
{
    bcast_pipeline(s, args->recv.data, args->root, 2);
}

/* n, after P rounds that fill the pipeline. */
void bcast_chain(struct sched *s, const struct coll_args *args)
{
    bcast_pipeline(s, args->recv.data, args->root, 1);
}

void bcast_from_first(struct sched *s, struct buffer data)
{
    coll_build_local(s, &(struct coll_args){.kind = COLL_BCAST, .recv.data = data});
}
