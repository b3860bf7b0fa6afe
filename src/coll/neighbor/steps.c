/* A merged message is described by a datatype that joins its blocks, so they move between the user's buffers and the
 * transport with no copy in between. Only what a rank forwards for others rests in scratch. */
#include "coll/neighbor/steps.h"

#include "base/memory.h"
#include "base/settings.h"
#include "coll/neighbor/neighbor.h"
#include "coll/thresholds.h"
#include "datatype/recipe.h"

static struct buffer sent_block(const struct coll_args *args, int block)
{
    return args->kind == COLL_NEIGHBOR_ALLGATHER ? args->send.data : block_at(&args->send, block);
}

/* Edges between two ranks match in order, but on a grid what is sent downwards arrives from above. That shows where a
 * periodic dimension has one or two ranks. */
static int block_received_at(const struct neighborhood *around, int position)
{
    return around->grid ? position ^ 1 : position;
}

struct edge *edges_list(const struct coll_args *args, int rank, int *count)
{
    const struct neighborhood *around = &args->neighborhood;
    struct edge *edges = memory_resize(NULL, (size_t)around->in_count + (size_t)around->out_count + 1, sizeof *edges);

    *count = 0;
    for (int incoming = 0; incoming < 2; incoming++) {
        for (int i = 0; i < (incoming ? around->in_count : around->out_count); i++) {
            int block = incoming ? block_received_at(around, i) : i;
            int peer = incoming ? around->sources[block] : around->destinations[block];
            size_t bytes = buffer_bytes(incoming ? block_at(&args->recv, block) : sent_block(args, block));

            if (peer >= 0 && peer != rank && bytes)
                edges[(*count)++] = (struct edge){.source = incoming ? peer : rank,
                                                  .destination = incoming ? rank : peer,
                                                  .sequence = i,
                                                  .block = block,
                                                  .incoming = incoming,
                                                  .exit = -1,
                                                  .entry = -1,
                                                  .bytes = (int64_t)bytes};
        }
    }
    edges_number(edges, *count);
    return edges;
}

static bool buffer_continues(struct buffer first, struct buffer next)
{
    return buffer_is_contiguous(first) && buffer_is_contiguous(next) &&
           buffer_start(first) + buffer_bytes(first) == buffer_start(next);
}

static struct buffer buffer_extend(struct buffer first, struct buffer next)
{
    return buffer_run(first, 0, buffer_bytes(first) + buffer_bytes(next));
}

/* Edges from this rank to itself. Those that are adjacent on both sides are one copy. */
static void self_edges_copy(struct sched *s, const struct coll_args *args)
{
    const struct neighborhood *around = &args->neighborhood;
    struct buffer to = buffer_of_bytes(NULL, 0), from = to;

    for (int out = 0, in = 0;; out++, in++) {
        while (out < around->out_count && around->destinations[out] != s->rank)
            out++;
        while (in < around->in_count && around->sources[block_received_at(around, in)] != s->rank)
            in++;
        if (out == around->out_count || in == around->in_count)
            break;

        struct buffer next_to = block_at(&args->recv, block_received_at(around, in)), next_from = sent_block(args, out);

        if (buffer_bytes(from) && buffer_bytes(to) == buffer_bytes(from) && buffer_continues(to, next_to) &&
            buffer_continues(from, next_from)) {
            to = buffer_extend(to, next_to);
            from = buffer_extend(from, next_from);
        } else {
            sched_copy(s, to, from);
            to = next_to;
            from = next_from;
        }
    }
    sched_copy(s, to, from);
}

void steps_direct(struct sched *s, const struct coll_args *args)
{
    const struct neighborhood *around = &args->neighborhood;

    for (int i = 0; i < around->in_count; i++) {
        int block = block_received_at(around, i), peer = around->sources[block];

        if (peer >= 0 && peer != s->rank)
            sched_recv(s, block_at(&args->recv, block), peer);
    }
    for (int block = 0; block < around->out_count; block++) {
        int peer = around->destinations[block];

        if (peer >= 0 && peer != s->rank)
            sched_send(s, sent_block(args, block), peer);
    }
    self_edges_copy(s, args);
}

/* The parts as one buffer, with a reference to its type. */
static struct buffer buffers_join(const struct buffer *parts, int64_t count)
{
    if (count == 1) {
        datatype_retain(parts->type);
        return *parts;
    }

    struct recipe *recipe = recipe_new(COMBINER_STRUCT, 1 + 2 * count, count);

    recipe->numbers[0] = count;
    for (int64_t i = 0; i < count; i++) {
        recipe->numbers[1 + i] = parts[i].count;
        recipe->numbers[1 + count + i] = (int64_t)((uintptr_t)parts[i].base - (uintptr_t)parts->base);
        recipe->types[i] = parts[i].type;
    }
    return (struct buffer){
        parts->base, 1,
        datatype_create_own(recipe, "the blocks for one neighbor, which GODWIT_NEIGHBOR=direct would send apart")};
}

struct assembly {
    struct sched *s;
    const struct coll_args *args;
    const struct plan *plan;
    const struct edge *edges;
    struct buffer *homes; /* by edge: where its bytes arrive at this rank */
    struct buffer *parts; /* of the message in hand */
    char *scratch;        /* the unused rest */
};

/* The hops from `hop` on that carry one block. */
static int hops_sharing(const struct plan *plan, const struct hop *hop)
{
    int count = 1;

    while (hop + count < plan->hops + plan->hop_count && hop[count].repeats)
        count++;
    return count;
}

/* The first of their edges that ends at this rank, or NULL. */
static const struct edge *hops_ending_at(const struct hop *hop, int count, int rank)
{
    for (int i = 0; i < count; i++)
        if (hop[i].edge->destination == rank)
            return hop[i].edge;
    return NULL;
}

static struct buffer home_assign(struct assembly *assembly, const struct hop *hop)
{
    int count = hops_sharing(assembly->plan, hop);
    const struct edge *own = hops_ending_at(hop, count, assembly->s->rank);
    struct buffer home;

    if (own) {
        home = block_at(&assembly->args->recv, own->block);
    } else {
        home = buffer_of_bytes(assembly->scratch, (size_t)hop->edge->bytes);
        assembly->scratch += hop->edge->bytes;
    }
    for (int i = 0; i < count; i++)
        assembly->homes[hop[i].edge - assembly->edges] = home;
    return home;
}

static struct buffer passage_buffer(struct assembly *assembly, const struct passage *passage)
{
    struct buffer *parts = assembly->parts;
    int count = 0;

    for (int i = 0; i < passage->count; i++) {
        const struct hop *hop = &assembly->plan->hops[passage->first + i];
        struct buffer part;

        if (hop->repeats)
            continue;
        if (!passage->sending)
            part = home_assign(assembly, hop);
        else if (hop->edge->source == assembly->s->rank)
            part = sent_block(assembly->args, hop->edge->block);
        else
            part = assembly->homes[hop->edge - assembly->edges];
        if (count && buffer_continues(parts[count - 1], part))
            parts[count - 1] = buffer_extend(parts[count - 1], part);
        else
            parts[count++] = part;
    }
    return buffers_join(parts, count);
}

static int64_t scratch_needed(const struct plan *plan, int rank)
{
    int64_t bytes = 0;

    for (int i = 0; i < plan->passage_count; i++) {
        const struct passage *passage = &plan->passages[i];

        for (int k = 0; !passage->sending && k < passage->count; k++) {
            const struct hop *hop = &plan->hops[passage->first + k];

            if (!hop->repeats && !hops_ending_at(hop, hops_sharing(plan, hop), rank))
                bytes += hop->edge->bytes;
        }
    }
    return bytes;
}

static bool phase_forwards(const struct plan *plan, int first)
{
    for (int i = first; i < plan->passage_count && plan->passages[i].phase == plan->passages[first].phase; i++)
        if (plan->passages[i].forwards)
            return true;
    return false;
}

/* A block that came once for several edges is in the first of them. */
static void repeats_copy(const struct assembly *assembly)
{
    bool waited = false;

    for (int i = 0; i < assembly->plan->hop_count; i++) {
        const struct hop *hop = &assembly->plan->hops[i];

        if (!hop->repeats || hop->edge->destination != assembly->s->rank)
            continue;

        struct buffer block = block_at(&assembly->args->recv, hop->edge->block);
        struct buffer home = assembly->homes[hop->edge - assembly->edges];

        if (block.base != home.base) {
            if (!waited)
                sched_wait(assembly->s);
            waited = true;
            sched_copy(assembly->s, block, home);
        }
    }
}

static bool passage_has_sibling(const struct plan *plan, int index, int other)
{
    return other >= 0 && other < plan->passage_count && !plan->passages[other].sending &&
           plan->passages[other].peer == plan->passages[index].peer;
}

/* A program may give a receive more room than its edge needs, although MPI forbids that. The sender may then have laid
 * out its blocks otherwise, which a message shorter than this would show. */
static size_t passage_least_bytes(const struct plan *plan, int index)
{
    const struct passage *passage = &plan->passages[index];

    if (passage->count > 1 && !plan->hops[passage->first + 1].repeats)
        return (size_t)passage->bytes;
    if (passage_has_sibling(plan, index, index - 1) || passage_has_sibling(plan, index, index + 1))
        return passage->bytes > SHORT_EDGE_BYTES ? SHORT_EDGE_BYTES + 1 : 0;
    return 0;
}

static void passage_append(struct assembly *assembly, int index, const uint32_t *slots)
{
    struct sched *s = assembly->s;
    const struct passage *passage = &assembly->plan->passages[index];
    struct buffer data = passage_buffer(assembly, passage);

    if (slots)
        (passage->sending ? sched_send_slot : sched_recv_slot)(s, data, passage->peer, slots[index]);
    else if (passage->sending)
        sched_send(s, data, passage->peer);
    else
        sched_recv_at_least(s, data, passage->peer, passage_least_bytes(assembly->plan, index));
    datatype_release(data.type);
}

/* Short sends leave first, since receives can be posted while they travel. But a rank that sends much also polls
 * meanwhile, and what it then finds with no receive is copied twice. Returns where the next phase begins. */
static int phase_append(struct assembly *assembly, int first, const uint32_t *slots)
{
    const struct passage *passages = assembly->plan->passages;
    int64_t sent = 0;
    int end = first;

    for (; end < assembly->plan->passage_count && passages[end].phase == passages[first].phase; end++)
        sent += passages[end].sending ? passages[end].bytes : 0;

    bool sending = sent < thresholds.long_bytes;

    for (int pass = 0; pass < 2; pass++, sending = !sending)
        for (int i = first; i < end; i++)
            if (passages[i].sending == sending)
                passage_append(assembly, i, slots);
    return end;
}

/* Both ends start a message in the same phase, and a rank waits only between phases, so no wait is circular. */
void steps_planned(struct sched *s, const struct coll_args *args, const struct plan *plan, const struct edge *edges,
                   int count, const uint32_t *slots)
{
    struct buffer *homes = memory_zeroed((size_t)count + (size_t)plan->hop_count + 1, sizeof *homes);
    int64_t scratch_bytes = scratch_needed(plan, s->rank);
    char *scratch = scratch_bytes ? sched_scratch(s, scratch_bytes, datatype_byte).base : NULL;
    struct assembly assembly = {s, args, plan, edges, homes, homes + count, scratch};

    for (int i = 0; i < plan->passage_count; i = phase_append(&assembly, i, slots))
        if (i && phase_forwards(plan, i))
            sched_wait(s);
    self_edges_copy(s, args);
    repeats_copy(&assembly);
    free(homes);
}

void neighbor_build(struct sched *s, const struct coll_args *args)
{
    if (settings.neighbor == NEIGHBOR_DIRECT) {
        steps_direct(s, args);
        return;
    }

    int count;
    struct edge *edges = edges_list(args, s->rank, &count);
    struct site site = {.size = s->size, .one_block = args->kind == COLL_NEIGHBOR_ALLGATHER};
    struct plan plan = plan_make(&site, edges, count, s->rank, REACH_PEERS);

    steps_planned(s, args, &plan, edges, count, NULL);
    plan_free(&plan);
    free(edges);
}
