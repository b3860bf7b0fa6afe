/* Collectives on an intercommunicator. Where each rank of one group has data of its own for the other, it travels
 * directly. The rest passes through rank 0 of each group, with an ordinary collective before or after. */
#include "coll/algorithm.h"

typedef void transfer_step(struct sched *s, struct buffer data, int remote_peer);

static void block_transfer(struct sched *s, transfer_step *transfer, struct buffer block, int remote_peer)
{
    if (buffer_bytes(block))
        transfer(s, block, remote_peer);
}

static void blocks_transfer(struct sched *s, transfer_step *transfer, const struct blocks *blocks)
{
    for (int i = 0; i < s->team->remote.size; i++) {
        int peer = (s->rank + i) % s->team->remote.size;
        block_transfer(s, transfer, block_at(blocks, peer), peer);
    }
}

static void barrier_across(struct sched *s, const struct coll_args *args)
{
    coll_build_local(s, args);
    sched_wait(s);
    if (s->rank == 0) {
        sched_send_across(s, buffer_of_bytes(NULL, 0), 0);
        sched_recv_across(s, buffer_of_bytes(NULL, 0), 0);
        sched_wait(s);
    }
    coll_build_local(s, args);
}

static void bcast_across(struct sched *s, struct buffer data, int root)
{
    if (s->rank == 0) {
        block_transfer(s, sched_recv_across, data, root);
        sched_wait(s);
    }
    bcast_from_first(s, data);
}

/* Rank 0 packs the other group's blocks together and broadcasts them. */
static void allgather_across(struct sched *s, const struct coll_args *args)
{
    int peers = s->team->remote.size;
    struct buffer packed = sched_scratch(s, blocks_bytes(&args->recv, peers), datatype_byte);
    struct buffer part = buffer_slice(packed, 0, 0);

    block_transfer(s, sched_send_across, args->send.data, 0);
    for (int peer = 0; peer < peers && s->rank == 0; peer++) {
        part = buffer_slice(part, part.count, (int64_t)buffer_bytes(block_at(&args->recv, peer)));
        block_transfer(s, sched_recv_across, part, peer);
    }
    sched_wait(s);
    bcast_from_first(s, packed);
    sched_wait(s);
    part = buffer_slice(packed, 0, 0);
    for (int peer = 0; peer < peers; peer++) {
        part = buffer_slice(part, part.count, (int64_t)buffer_bytes(block_at(&args->recv, peer)));
        sched_copy(s, block_at(&args->recv, peer), part);
    }
}

/* Reduces this group's inputs and starts sending the result to `remote_peer`. */
static void reduce_across(struct sched *s, struct op *op, struct buffer input, int remote_peer)
{
    struct buffer sum = s->rank == 0 ? scratch_like(s, input) : input;

    reduce_to_first(s, op, sum, input);
    sched_wait(s);
    if (s->rank == 0)
        block_transfer(s, sched_send_across, sum, remote_peer);
}

static void reduce_scatter_across(struct sched *s, const struct coll_args *args)
{
    struct buffer input = reduce_scatter_input(s, args), whole = input;

    reduce_across(s, args->op, input, 0);
    if (s->rank == 0) {
        whole = scratch_like(s, input);
        block_transfer(s, sched_recv_across, whole, 0);
        sched_wait(s);
    }
    scatter_results(s, args, whole);
}

void coll_build_across(struct sched *s, const struct coll_args *args)
{
    bool is_root = args->root == ROOT_HERE;

    if (args->root == ROOT_BESIDE)
        return;
    switch (args->kind) {
    case COLL_BARRIER:
        barrier_across(s, args);
        break;
    case COLL_BCAST:
        if (is_root)
            block_transfer(s, sched_send_across, args->recv.data, 0);
        else
            bcast_across(s, args->recv.data, args->root);
        break;
    case COLL_GATHER:
        if (is_root)
            blocks_transfer(s, sched_recv_across, &args->recv);
        else
            block_transfer(s, sched_send_across, args->send.data, args->root);
        break;
    case COLL_SCATTER:
        if (is_root)
            blocks_transfer(s, sched_send_across, &args->send);
        else
            block_transfer(s, sched_recv_across, args->recv.data, args->root);
        break;
    case COLL_ALLGATHER:
        allgather_across(s, args);
        break;
    case COLL_ALLTOALL:
        blocks_transfer(s, sched_recv_across, &args->recv);
        blocks_transfer(s, sched_send_across, &args->send);
        break;
    case COLL_REDUCE:
        if (is_root)
            block_transfer(s, sched_recv_across, args->recv.data, 0);
        else
            reduce_across(s, args->op, args->send.data, args->root);
        break;
    case COLL_ALLREDUCE:
        reduce_across(s, args->op, args->send.data, 0);
        bcast_across(s, args->recv.data, 0);
        break;
    case COLL_REDUCE_SCATTER:
        reduce_scatter_across(s, args);
        break;
    default: /* MPI defines no scan here, and the API refuses one. */
        break;
    }
}
