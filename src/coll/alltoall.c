/* All-to-all exchanges. */
#include "coll/algorithm.h"

/* How many peers a rank deals with at once, so that a large team does not flood receivers that are a round behind. */
enum { WINDOW_LEAST = 8, WINDOW_MOST = 32, WINDOW_BYTES = 128 << 10 };

/* In turn t, the ranks that sum to t modulo P meet. A block leaves in the turn in which its successor arrives, so an
 * exchange in place sets aside only the blocks of one round. */
static void alltoall_in_turns(struct sched *s, const struct coll_args *args, int turns_a_round)
{
    int64_t largest = 0;
    struct buffer aside = {0};

    if (args->in_place) {
        for (int peer = 0; peer < s->size; peer++)
            if (peer != s->rank)
                largest = MAX(largest, (int64_t)buffer_bytes(block_at(&args->recv, peer)));
        aside = sched_scratch(s, largest * MIN(turns_a_round, s->size), datatype_byte);
    }
    for (int turn = 0; turn < s->size; turn++) {
        int peer = (turn - s->rank + s->size) % s->size, slot = turn % turns_a_round;
        struct buffer in = block_at(&args->recv, peer), out;

        if (turn > 0 && slot == 0)
            sched_wait(s);
        if (peer == s->rank)
            continue;
        if (args->in_place) {
            out = buffer_slice(aside, slot * largest, (int64_t)buffer_bytes(in));
            sched_copy(s, out, in);
        } else {
            out = block_at(&args->send, peer);
        }
        block_recv(s, in, peer);
        (turns_a_round > 1 ? block_publish : block_send)(s, out, peer);
    }
    if (!args->in_place)
        sched_copy(s, block_at(&args->recv, s->rank), block_at(&args->send, s->rank));
}

/* P / window rounds, P - 1 messages of b from each rank. Ranks need not agree on the window. */
void alltoall_flat(struct sched *s, const struct coll_args *args)
{
    size_t own_block = buffer_bytes(block_at(&args->recv, s->rank));
    int window = (int)MIN(MAX(WINDOW_BYTES / MAX(own_block, 1), WINDOW_LEAST), WINDOW_MOST);

    alltoall_in_turns(s, args, window);
}

/* P rounds of b. */
void alltoall_pairwise(struct sched *s, const struct coll_args *args)
{
    alltoall_in_turns(s, args, 1);
}

/* Copies between `bundle` and the slots whose number has `bit` set, which lie in runs. Returns the part used. */
static struct buffer bundle_copy(struct sched *s, struct buffer bundle, struct buffer slots, int bit, bool to_bundle)
{
    int64_t block = slots.count / s->size, used = 0;

    for (int first = bit; first < s->size; first += 2 * bit) {
        struct buffer run = buffer_slice(slots, first * block, MIN(bit, s->size - first) * block);
        struct buffer part = buffer_slice(bundle, used, run.count);

        sched_copy(s, to_bundle ? part : run, to_bundle ? run : part);
        used += run.count;
    }
    return buffer_slice(bundle, 0, used);
}

/* log P rounds of P b / 2. The block that must travel d places round the ring lies in slot d of whichever rank holds
 * it, and makes one hop for each bit of d. */
void alltoall_bruck(struct sched *s, const struct coll_args *args)
{
    const struct blocks *source = args->in_place ? &args->recv : &args->send;
    int64_t block = (int64_t)buffer_bytes(args->recv.data);
    struct buffer slots = sched_scratch(s, s->size * block, datatype_byte);
    struct buffer out = sched_scratch(s, s->size / 2 * block, datatype_byte), in = scratch_like(s, out);

    for (int slot = 0; slot < s->size; slot++)
        sched_copy(s, buffer_slice(slots, slot * block, block), block_at(source, rank_after(s, slot)));
    for (int bit = 1; bit < s->size; bit *= 2) {
        struct buffer bundle = bundle_copy(s, out, slots, bit, true);

        sched_send(s, bundle, rank_after(s, bit));
        sched_recv(s, buffer_slice(in, 0, bundle.count), rank_after(s, -bit));
        sched_wait(s);
        bundle_copy(s, in, slots, bit, false);
    }
    for (int slot = 0; slot < s->size; slot++)
        sched_copy(s, block_at(&args->recv, rank_after(s, -slot)), buffer_slice(slots, slot * block, block));
}
