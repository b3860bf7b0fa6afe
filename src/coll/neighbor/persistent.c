/* Planning a persistent call. The ranks
 *   1. check by a sum that the two ends of every edge agree on its length;
 *   2. share their edges along the node's tree, and each route all of them;
 *   3. find by a maximum which kind of plan is quickest for the whole job;
 *   4. tell the sender of each message which slot receives it;
 *   5. put their sends in an order that avoids hot spots.
 * So a rank holds the edges of one node, and talks only to that node and to the ends of its own messages. */
#include "base/clock.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/settings.h"
#include "coll/algorithm.h"
#include "coll/neighbor/neighbor.h"
#include "coll/neighbor/steps.h"
#include "coll/neighbor/turns.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_NODE_EDGES = 1 << 18, /* which each rank of a node may have to hold */
    FEWEST_FOR_PLACES = 16,    /* with fewer ranks, forwarding inside a node cannot pay for asking hwloc */
    FEWEST_FOR_TURNS = 5,      /* with fewer, a rank has too few peers to make a hot spot */
    CHECKSUM_BITS = 40,
};

struct planning {
    struct team *team;
    struct site site;
    struct place *places;
    struct edge *edges;
    int edge_count;
};

/* The other ranks could not finish without this one, so a failure is not returned. */
static void exchange_run(struct sched *s)
{
    if (sched_run_once(s))
        error_fatal("planning a neighborhood collective failed: %s", error_explanation());
}

static void reduce_everywhere(struct team *team, void *values, size_t bytes, enum builtin_op op)
{
    struct buffer data = {values, (int64_t)(bytes / sizeof(int64_t)), datatype_int64};
    struct sched s;

    sched_init(&s, team);
    coll_build(&s, &(struct coll_args){
                       .kind = COLL_ALLREDUCE, .in_place = true, .op = table_find(&op_table, op), .recv.data = data});
    exchange_run(&s);
}

/* Over all ranks these add up to zero, in their low bits, if both ends list each edge alike. */
static int64_t edges_checksum(const struct edge *edges, int count)
{
    uint64_t sum = 0;

    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        uint64_t hash = hash_add(1, (uint64_t)edge->source << 32 | (uint64_t)edge->destination);

        hash = hash_add(hash_add(hash, (uint64_t)edge->sequence), (uint64_t)edge->bytes);
        sum += edge->incoming ? -hash : hash;
    }
    return (int64_t)(sum % (UINT64_C(1) << CHECKSUM_BITS));
}

static struct site site_find(const struct sched *s, const struct coll_args *args)
{
    const struct placement *nodes = team_placement(s->team);
    const struct tier *node = sched_node_tier(s);

    return (struct site){.size = s->size,
                         .one_block = args->kind == COLL_NEIGHBOR_ALLGATHER,
                         .node_of = nodes ? nodes->node_of : NULL,
                         .node_count = nodes ? nodes->node_count : 1,
                         .local_count = node->size,
                         .locals = node->members};
}

static void node_allgather(struct team *team, struct buffer own, struct blocks all)
{
    struct sched s;

    sched_init(&s, team);
    sched_enter(&s, tier_subteam(sched_node_tier(&s)));
    coll_build_local(&s, &(struct coll_args){.kind = COLL_ALLGATHER, .send.data = own, .recv = all});
    exchange_run(&s);
}

/* Replaces this rank's edges by those of its node. */
static void node_share(struct planning *planning)
{
    size_t ranks = (size_t)planning->site.local_count;
    int64_t own_bytes = planning->edge_count * (int64_t)sizeof *planning->edges, total = 0;
    int64_t *lengths = memory_zeroed(2 * ranks, sizeof *lengths), *starts = lengths + ranks;

    node_allgather(planning->team, BYTES_OF(own_bytes), (struct blocks){.data = BYTES_OF(*lengths)});
    for (size_t i = 0; i < ranks; total += lengths[i++])
        starts[i] = total;

    struct edge *all = memory_zeroed((size_t)total / sizeof *all + 1, sizeof *all);

    node_allgather(planning->team, buffer_of_bytes(planning->edges, (size_t)own_bytes),
                   (struct blocks){buffer_of_bytes(all, 0), {lengths, true}, {starts, true}, NULL});
    free(lengths);
    free(planning->edges);
    planning->edges = all;
    planning->edge_count = (int)((size_t)total / sizeof *all);
}

/* Carries one word for each message of the plan, from its sender or from its receiver to the other. */
static void words_exchange(struct team *team, const struct plan *plan, void *words, size_t size, bool from_senders)
{
    struct sched s;

    sched_init(&s, team);
    for (int i = 0; i < plan->passage_count; i++) {
        const struct passage *passage = &plan->passages[i];
        struct buffer word = buffer_of_bytes((char *)words + (size_t)i * size, size);

        (passage->sending == from_senders ? sched_send : sched_recv)(&s, word, passage->peer);
    }
    exchange_run(&s);
}

/* Matching in order costs a long message nothing, so it needs a slot only if it may change its turn. */
static bool passage_needs_slot(const struct passage *passage, int ranks)
{
    return ranks >= FEWEST_FOR_TURNS || passage->count > 1 || passage->bytes <= SHORT_EDGE_BYTES;
}

/* By message: the slot that this rank receives it in, or that its peer does; or 0. */
static uint32_t *slots_agree(struct sched *owner, const struct plan *plan)
{
    uint32_t *slots = memory_zeroed((size_t)plan->passage_count + 1, sizeof *slots);

    for (int i = 0; i < plan->passage_count; i++)
        if (!plan->passages[i].sending && passage_needs_slot(&plan->passages[i], owner->size))
            slots[i] = sched_slot(owner);
    words_exchange(owner->team, plan, slots, sizeof *slots, false);
    return slots;
}

static void sends_order(struct team *team, struct plan *plan, uint32_t *slots)
{
    struct turn *turns = turns_begin(plan);

    for (int round = 0; round < TURN_ROUNDS; round++) {
        words_exchange(team, plan, turns, sizeof *turns, true);
        turns_judge(plan, turns);
        words_exchange(team, plan, turns, sizeof *turns, false);
        turns_trade(plan, turns, round);
    }
    turns_apply(plan, turns, slots);
    free(turns);
}

static void plan_show(const struct planning *planning, const struct plan *plan, const struct estimates *estimates,
                      enum reach reach, int64_t making_time)
{
    static const char *const reach_names[REACHES] = {"by peer", "by peer and between nodes",
                                                     "by peer, between nodes and inside them"};
    int rank = planning->team->rank, direct = 0, merged = 0, forwarded = 0, messages = 0, leaving = 0;
    int64_t time = estimates_time(estimates, reach), saving = estimates->direct - time;
    char repaid[48] = "saves nothing";

    for (int i = 0; i < plan->passage_count; i++) {
        const struct passage *passage = &plan->passages[i];

        if (!passage->sending)
            continue;
        messages++;
        leaving += site_boundary(&planning->site, rank, passage->peer) == ACROSS_NODE;
        for (int k = 0; k < passage->count; k++) {
            const struct edge *edge = plan->hops[passage->first + k].edge;

            if (edge->source != rank)
                forwarded++;
            else if (passage->count == 1 && edge->destination == passage->peer)
                direct++;
            else
                merged++;
        }
    }
    if (saving > 0)
        snprintf(repaid, sizeof repaid, "is repaid after %" PRId64 " starts", making_time / saving + 1);
    error_report("neighbor plan: merges %s. Edges out: %d merged, %d direct, %d forwarded for others. Messages out: "
                 "%d, %d to other nodes. Estimated start: %.1f us, against %.1f us direct. Planning took %.0f us and "
                 "%s.",
                 reach_names[reach], merged, direct, forwarded, messages, leaving, (double)time / MICROSECOND,
                 (double)estimates->direct / MICROSECOND, (double)making_time / MICROSECOND, repaid);
}

static void plan_direct(struct sched *s, const struct coll_args *args, bool show, const char *reason)
{
    steps_direct(s, args);
    if (show)
        error_report("neighbor plan: every edge goes direct, since %s.", reason);
}

void neighbor_plan(struct sched *s, const struct coll_args *args, bool show)
{
    if (settings.neighbor == NEIGHBOR_DIRECT) {
        plan_direct(s, args, show, "GODWIT_NEIGHBOR is direct");
        return;
    }

    int64_t began = clock_now();
    struct planning planning = {.team = s->team, .site = site_find(s, args)};
    const struct site *site = &planning.site;

    planning.edges = edges_list(args, s->rank, &planning.edge_count);

    struct {
        int64_t checksum, overloaded;
    } sums = {edges_checksum(planning.edges, planning.edge_count),
              planning.edge_count > MOST_NODE_EDGES / site->local_count};

    reduce_everywhere(s->team, &sums, sizeof sums, OP_SUM);
    if (sums.checksum % (INT64_C(1) << CHECKSUM_BITS)) {
        plan_direct(s, args, show, "the two ends of some edge give it different lengths");
        free(planning.edges);
        return;
    }

    bool may_forward = !sums.overloaded && (site->node_of || site->size >= FEWEST_FOR_PLACES);

    if (may_forward)
        node_share(&planning);
    if (may_forward && site->local_count >= FEWEST_FOR_PLACES)
        planning.site.places = planning.places = tier_places(s->team, sched_node_tier(s));
    edges_route(site, planning.edges, planning.edge_count);

    struct estimates estimates = estimates_make(site, planning.edges, planning.edge_count, s->rank);

    reduce_everywhere(s->team, &estimates, sizeof estimates, OP_MAX);

    enum reach reach = may_forward ? estimates_choose(&estimates) : REACH_PEERS;
    struct plan plan = plan_make(site, planning.edges, planning.edge_count, s->rank, reach);
    uint32_t *slots = slots_agree(s, &plan);

    if (site->size >= FEWEST_FOR_TURNS)
        sends_order(s->team, &plan, slots);
    steps_planned(s, args, &plan, planning.edges, planning.edge_count, slots);
    if (show)
        plan_show(&planning, &plan, &estimates, reach, clock_now() - began);
    free(slots);
    plan_free(&plan);
    free(planning.edges);
    free(planning.places);
}
