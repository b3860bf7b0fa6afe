/* Gathers, scatters and all-gathers. */
#include "coll/algorithm.h"

int64_t blocks_bytes(const struct blocks *blocks, int ranks)
{
    int64_t bytes = 0;

    if (!blocks->counts.values)
        return ranks * (int64_t)buffer_bytes(blocks->data);
    for (int rank = 0; rank < ranks; rank++)
        bytes += (int64_t)buffer_bytes(block_at(blocks, rank));
    return bytes;
}

static void own_block_store(struct sched *s, const struct coll_args *args)
{
    if (!args->in_place)
        sched_copy(s, block_at(&args->recv, s->rank), args->send.data);
}

/* One round, in which the root receives P - 1 blocks. */
void gather_linear(struct sched *s, const struct coll_args *args)
{
    if (s->rank != args->root) {
        block_publish(s, args->send.data, args->root);
        return;
    }
    for (int peer = 0; peer < s->size; peer++)
        if (peer != s->rank)
            block_recv(s, block_at(&args->recv, peer), peer);
    own_block_store(s, args);
}

/* One round, in which the root sends P - 1 blocks. */
void scatter_linear(struct sched *s, const struct coll_args *args)
{
    if (s->rank != args->root) {
        block_recv(s, args->recv.data, args->root);
        return;
    }
    for (int peer = 0; peer < s->size; peer++)
        if (peer != s->rank)
            block_publish(s, block_at(&args->send, peer), peer);
    if (!args->in_place)
        sched_copy(s, args->recv.data, block_at(&args->send, s->rank));
}

static struct buffer branch_blocks(const struct blocks *blocks, struct branch branch)
{
    int64_t count = blocks->data.count;

    return buffer_slice(blocks->data, branch.first * count, (branch.end - branch.first) * count);
}

/* Where a rank keeps the blocks of its branch, indexed by rank: the root in the user's buffer, a leaf in its `own`
 * block, and the others in scratch. */
static struct blocks branch_store(struct sched *s, const struct tree *tree, const struct blocks *at_root,
                                  struct buffer own)
{
    if (tree->parent < 0)
        return *at_root;
    if (tree->child_count) {
        int64_t bytes = (int64_t)buffer_bytes(own);
        own = buffer_slice(sched_scratch(s, (tree->own.end - tree->own.first) * bytes, datatype_byte), 0, bytes);
    }
    return (struct blocks){.data = buffer_slice(own, -tree->own.first * own.count, own.count)};
}

/* log P rounds; the root receives (P - 1) b. */
void gather_binomial(struct sched *s, const struct coll_args *args)
{
    struct tree tree = tree_binomial(s, args->root);
    struct blocks store = branch_store(s, &tree, &args->recv, args->send.data);

    for (int i = 0; i < tree.child_count; i++)
        sched_recv(s, branch_blocks(&store, tree.children[i]), tree.children[i].leader);
    if (tree.parent < 0 ? !args->in_place : tree.child_count > 0)
        sched_copy(s, block_at(&store, s->rank), args->send.data);
    if (tree.parent >= 0) {
        sched_wait(s);
        sched_send(s, branch_blocks(&store, tree.own), tree.parent);
    }
}

/* log P rounds; the root sends (P - 1) b. */
void scatter_binomial(struct sched *s, const struct coll_args *args)
{
    struct tree tree = tree_binomial(s, args->root);
    struct blocks store = branch_store(s, &tree, &args->send, args->recv.data);

    if (tree.parent >= 0) {
        sched_recv(s, branch_blocks(&store, tree.own), tree.parent);
        sched_wait(s);
    }
    for (int i = 0; i < tree.child_count; i++)
        sched_send(s, branch_blocks(&store, tree.children[i]), tree.children[i].leader);
    if (tree.parent < 0 ? !args->in_place : tree.child_count > 0)
        sched_copy(s, args->recv.data, block_at(&store, s->rank));
}

/* One round of P - 1 blocks from each rank. */
void allgather_flat(struct sched *s, const struct coll_args *args)
{
    for (int distance = 1; distance < s->size; distance++) {
        int source = rank_after(s, -distance);

        block_send(s, own_block(s, args), rank_after(s, distance));
        block_recv(s, block_at(&args->recv, source), source);
    }
    own_block_store(s, args);
}

/* The bytes of `count` blocks round the ring, from that of the rank `distance` places on. */
static int64_t ring_bytes(const struct sched *s, const struct blocks *blocks, int distance, int count)
{
    int64_t bytes = 0;

    for (int i = 0; i < count; i++)
        bytes += (int64_t)buffer_bytes(block_at(blocks, rank_after(s, distance + i)));
    return bytes;
}

/* log P rounds, (P - 1) b, and a copy of it all. A rank packs the blocks in the order that starts with its own, and
 * in each round appends as many as it has, from the rank whose block comes next. */
void allgather_bruck(struct sched *s, const struct coll_args *args)
{
    const struct blocks *blocks = &args->recv;
    struct buffer packed = sched_scratch(s, blocks_bytes(blocks, s->size), datatype_byte);
    int64_t own_bytes = ring_bytes(s, blocks, 0, 1), at = own_bytes;

    sched_copy(s, buffer_slice(packed, 0, own_bytes), own_block(s, args));
    own_block_store(s, args);
    for (int held = 1; held < s->size; held *= 2) {
        int count = MIN(held, s->size - held);
        int64_t arriving = ring_bytes(s, blocks, held, count);

        block_send(s, buffer_slice(packed, 0, ring_bytes(s, blocks, 0, count)), rank_after(s, -held));
        block_recv(s, buffer_slice(packed, at, arriving), rank_after(s, held));
        sched_wait(s);
        at += arriving;
    }
    at = own_bytes;
    for (int distance = 1; distance < s->size; distance++) {
        struct buffer block = block_at(blocks, rank_after(s, distance));

        sched_copy(s, block, buffer_slice(packed, at, (int64_t)buffer_bytes(block)));
        at += (int64_t)buffer_bytes(block);
    }
}

/* P - 1 rounds of b, between neighbours only. */
void allgather_ring(struct sched *s, const struct coll_args *args)
{
    struct buffer passed = own_block(s, args);

    own_block_store(s, args);
    for (int distance = 1; distance < s->size; distance++) {
        struct buffer next = block_at(&args->recv, rank_after(s, -distance));

        block_recv(s, next, rank_after(s, -1));
        block_send(s, passed, rank_after(s, 1));
        sched_wait(s);
        passed = next;
    }
}
