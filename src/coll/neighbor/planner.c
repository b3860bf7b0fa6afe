#include "coll/neighbor/planner.h"

#include "base/memory.h"
#include "coll/tiers.h"

/* A lane ends before it outgrows the usual eager limit. */
enum { LANE_BYTES = 16 << 10 };

/* The cost model: what each end pays for a message, and what a rank loses by waiting before it forwards. These are
 * round figures for TCP and for a server's caches. Only their ratios decide anything. */
static const struct {
    int64_t message, kibibyte;
} nanoseconds[BOUNDARIES] = {{2000, 400}, {300, 150}, {200, 120}, {150, 100}, {80, 50}};
enum { WAIT_NANOSECONDS = 1000 };

static int64_t cost_of(enum boundary level, int64_t messages, int64_t bytes)
{
    /* The cap keeps any sum of costs in range. */
    return messages * nanoseconds[level].message + MIN(bytes, INT32_MAX) * nanoseconds[level].kibibyte / 1024;
}

#define ORDER_BY(a, b) \
    do { \
        if ((a) != (b)) \
            return (a) < (b) ? -1 : 1; \
    } while (0)

static int ends_compare(const struct edge *a, const struct edge *b)
{
    ORDER_BY(a->source, b->source);
    ORDER_BY(a->destination, b->destination);
    return 0;
}

static int edges_compare(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    ORDER_BY(a->source, b->source);
    ORDER_BY(a->destination, b->destination);
    ORDER_BY(a->sequence, b->sequence);
    return 0;
}

static bool edge_is_long(const struct edge *edge)
{
    return edge->bytes > SHORT_EDGE_BYTES;
}

void edges_number(struct edge *edges, int count)
{
    qsort(edges, (size_t)count, sizeof *edges, edges_compare);
    for (int i = 0; i < count; i++)
        edges[i].sequence = i && !ends_compare(&edges[i - 1], &edges[i]) ? edges[i - 1].sequence + 1 : 0;
}

static struct place place_of(const struct site *site, int rank)
{
    if (!site->locals)
        return site->places[rank];

    const int *found = bsearch(&rank, site->locals, (size_t)site->local_count, sizeof rank, ranks_compare);

    return site->places[found - site->locals];
}

/* Also names the parts of the machine on the two sides of the boundary. One of the ranks is on this node. */
static enum boundary boundary_find(const struct site *site, int from, int to, int *from_part, int *to_part)
{
    if (site->node_of && site->node_of[from] != site->node_of[to]) {
        *from_part = site->node_of[from];
        *to_part = site->node_of[to];
        return ACROSS_NODE;
    }
    if (site->places) {
        struct place a = place_of(site, from), b = place_of(site, to);

        for (int kind = 0; kind < PLACE_KINDS; kind++) {
            *from_part = place_part(a, kind);
            *to_part = place_part(b, kind);
            if (*from_part >= 0 && *to_part >= 0 && *from_part != *to_part)
                return (enum boundary)(ACROSS_PACKAGE + kind);
        }
    }
    *from_part = *to_part = 0;
    return ACROSS_NOTHING;
}

enum boundary site_boundary(const struct site *site, int rank, int other)
{
    int from_part, to_part;

    return boundary_find(site, rank, other, &from_part, &to_part);
}

static int bundles_compare(const struct edge *a, const struct edge *b)
{
    ORDER_BY(a->incoming, b->incoming);
    ORDER_BY(a->level, b->level);
    ORDER_BY(a->from_part, b->from_part);
    ORDER_BY(a->to_part, b->to_part);
    ORDER_BY(edge_is_long(a), edge_is_long(b));
    return 0;
}

static int bundled_edges_compare(const void *a, const void *b)
{
    int order = bundles_compare(a, b);

    return order ? order : edges_compare(a, b);
}

/* Sorts them, drops repeats and returns how many are left. */
static int ranks_distinct(int *ranks, int count)
{
    int kept = 1;

    qsort(ranks, (size_t)count, sizeof *ranks, ranks_compare);
    for (int i = 1; i < count; i++)
        if (ranks[i] != ranks[kept - 1])
            ranks[kept++] = ranks[i];
    return kept;
}

/* The sum of its digits in base `count`. Consecutive turns take each choice in turn, and so do the strides of a grid.
 */
static int turn_pick(int turn, int count)
{
    int sum = 0;

    for (; turn && count > 1; turn /= count)
        sum += turn % count;
    return sum % count;
}

/* Forwards a lane if that is less work in all. `turn` differs between a part's lanes, which spreads the work. */
static void lane_route(struct edge *lane, int count, int64_t bytes, int turn, bool one_block)
{
    int *sources = memory_resize(NULL, 2 * (size_t)count, sizeof *sources), *destinations = sources + count;
    int64_t pairs = 0, unmerged_bytes = 0;

    for (int i = 0; i < count; i++) {
        bool new_pair = !i || ends_compare(&lane[i - 1], &lane[i]);

        sources[i] = lane[i].source;
        destinations[i] = lane[i].destination;
        pairs += new_pair;
        unmerged_bytes += new_pair || !one_block ? lane[i].bytes : 0;
    }

    int source_count = ranks_distinct(sources, count), destination_count = ranks_distinct(destinations, count);
    int64_t saved = cost_of(lane->level, pairs - 1, unmerged_bytes - bytes);
    int64_t added = cost_of(ACROSS_NOTHING, source_count + destination_count - 2, bytes + unmerged_bytes);
    int exit = sources[turn_pick(turn, source_count)], entry = destinations[turn_pick(turn, destination_count)];

    for (int i = 0; saved > added && i < count; i++) {
        lane[i].exit = exit;
        lane[i].entry = entry;
    }
    free(sources);
}

static void bundle_route(const struct site *site, struct edge *bundle, int count)
{
    /* The distance round a ring of the parts is different for each bundle that leaves a part, and that enters one. */
    int ring = bundle->level == ACROSS_NODE ? site->node_count : MAX(bundle->from_part, bundle->to_part) + 1;
    int turn = (bundle->to_part - bundle->from_part + ring) % ring;

    for (int first = 0, end = 0; first < count; first = end) {
        int64_t bytes = 0;

        for (; end < count; end++) {
            if (site->one_block && end > first && bundle[end].source == bundle[end - 1].source)
                continue;
            if (end > first && bytes + bundle[end].bytes > LANE_BYTES)
                break;
            bytes += bundle[end].bytes;
        }
        lane_route(bundle + first, end - first, bytes, turn++, site->one_block);
    }
}

void edges_route(const struct site *site, struct edge *edges, int count)
{
    for (struct edge *edge = edges; edge < edges + count; edge++) {
        edge->level = boundary_find(site, edge->source, edge->destination, &edge->from_part, &edge->to_part);
        edge->exit = edge->entry = -1;
    }
    qsort(edges, (size_t)count, sizeof *edges, bundled_edges_compare);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && !bundles_compare(&edges[first], &edges[end]))
            end++;
        if (edges[first].level != ACROSS_NOTHING && !edge_is_long(&edges[first]))
            bundle_route(site, edges + first, end - first);
    }
}

/* The fields of a hop's `order`. Within a phase every rank sends by rising distance round the ring of ranks, so ranks
 * that move in step aim at different peers; on a grid, that is one direction after another. */
enum { ORDER_LONG = 0, ORDER_DISTANCE = 1, ORDER_RECEIVING = 32, ORDER_PHASE = 33 };

struct draft {
    const struct site *site;
    int rank;
    struct plan plan;
};

/* Adds the hop if this rank is at the given end of it. */
static void hop_add(struct draft *draft, const struct edge *edge, enum phase phase, int from, int to, bool receiving)
{
    struct plan *plan = &draft->plan;

    if ((receiving ? to : from) != draft->rank || from == to)
        return;
    plan->hops = memory_grow(plan->hops, (size_t)plan->hop_count, sizeof *plan->hops);

    uint64_t distance = (uint64_t)(to > from ? to - from : to - from + draft->site->size);
    uint64_t order = (uint64_t)phase << ORDER_PHASE | (receiving ? UINT64_C(1) << ORDER_RECEIVING : 0) |
                     distance << ORDER_DISTANCE | (uint64_t)edge_is_long(edge) << ORDER_LONG;

    plan->hops[plan->hop_count++] = (struct hop){.order = order, .edge = edge};
}

/* An outgoing edge gives the hops of its source and exit, and an incoming one those of its entry and destination. */
static void edge_add(struct draft *draft, const struct edge *edge, enum reach reach)
{
    if (reach == REACH_PEERS) {
        hop_add(draft, edge, PHASE_GATHER, edge->source, edge->destination, edge->incoming);
    } else if (edge->exit < 0 || (reach == REACH_NODES && edge->level != ACROSS_NODE)) {
        /* Long edges come last, so that no forwarding waits for them. */
        enum phase phase = edge_is_long(edge) ? PHASE_SCATTER : edge->level == ACROSS_NODE ? PHASE_CROSS : PHASE_GATHER;

        hop_add(draft, edge, phase, edge->source, edge->destination, edge->incoming);
    } else {
        hop_add(draft, edge, PHASE_CROSS, edge->exit, edge->entry, edge->incoming);
        for (int receiving = 0; receiving < 2; receiving++) {
            if (edge->incoming)
                hop_add(draft, edge, PHASE_SCATTER, edge->entry, edge->destination, receiving);
            else
                hop_add(draft, edge, PHASE_GATHER, edge->source, edge->exit, receiving);
        }
    }
}

static int hops_compare(const void *left, const void *right)
{
    const struct hop *a = left, *b = right;

    ORDER_BY(a->order, b->order);
    return edges_compare(a->edge, b->edge);
}

static struct passage passage_open(const struct site *site, int rank, uint64_t order, int first)
{
    bool sending = !(order >> ORDER_RECEIVING & 1);
    int64_t distance = (uint32_t)order >> ORDER_DISTANCE;
    int peer = (int)((rank + (sending ? distance : site->size - distance)) % site->size);

    return (struct passage){(enum phase)(order >> ORDER_PHASE), sending, .peer = peer, .first = first};
}

struct plan plan_make(const struct site *site, const struct edge *edges, int count, int rank, enum reach reach)
{
    struct draft draft = {.site = site, .rank = rank};

    for (const struct edge *edge = edges; edge < edges + count; edge++)
        if (edge->source == rank || edge->destination == rank || edge->exit == rank || edge->entry == rank)
            edge_add(&draft, edge, reach);

    struct plan plan = draft.plan;

    if (!plan.hop_count)
        return plan;
    qsort(plan.hops, (size_t)plan.hop_count, sizeof *plan.hops, hops_compare);
    plan.passages = memory_resize(NULL, (size_t)plan.hop_count, sizeof *plan.passages);
    for (int i = 0; i < plan.hop_count; i++) {
        struct hop *hop = &plan.hops[i];
        bool alike = i && hop[-1].order == hop->order;

        hop->repeats = alike && site->one_block && hop[-1].edge->source == hop->edge->source;
        if (!alike || (edge_is_long(hop->edge) && !hop->repeats))
            plan.passages[plan.passage_count++] = passage_open(site, rank, hop->order, i);

        struct passage *passage = &plan.passages[plan.passage_count - 1];

        passage->count++;
        passage->bytes += hop->repeats ? 0 : hop->edge->bytes;
        passage->forwards |= passage->sending && hop->edge->source != rank;
    }
    return plan;
}

void plan_free(struct plan *plan)
{
    free(plan->hops);
    free(plan->passages);
}

struct estimates estimates_make(const struct site *site, const struct edge *edges, int count, int rank)
{
    struct estimates estimates = {0};

    for (const struct edge *edge = edges; edge < edges + count; edge++)
        if ((edge->incoming ? edge->destination : edge->source) == rank)
            estimates.direct += cost_of(edge->level, 1, edge->bytes);
    for (enum reach reach = REACH_PEERS; reach < REACHES; reach++) {
        struct plan plan = plan_make(site, edges, count, rank, reach);

        for (int i = 0; i < plan.passage_count; i++) {
            const struct passage *passage = &plan.passages[i];

            estimates.phases[reach][passage->phase] +=
                cost_of(site_boundary(site, rank, passage->peer), 1, passage->bytes);
        }
        plan_free(&plan);
    }
    return estimates;
}

void estimates_merge(struct estimates *whole_job, const struct estimates *rank)
{
    whole_job->direct = MAX(whole_job->direct, rank->direct);
    for (int reach = 0; reach < REACHES; reach++)
        for (int phase = 0; phase < PHASES; phase++)
            whole_job->phases[reach][phase] = MAX(whole_job->phases[reach][phase], rank->phases[reach][phase]);
}

/* As if every phase waited for its slowest rank, which errs against forwarding. */
int64_t estimates_time(const struct estimates *whole_job, enum reach reach)
{
    int64_t time = reach == REACH_PEERS ? 0 : (PHASES - 1) * WAIT_NANOSECONDS;

    for (int phase = 0; phase < PHASES; phase++)
        time += whole_job->phases[reach][phase];
    return time;
}

enum reach estimates_choose(const struct estimates *whole_job)
{
    enum reach best = REACH_PEERS;

    for (enum reach reach = REACH_NODES; reach < REACHES; reach++)
        if (estimates_time(whole_job, reach) < estimates_time(whole_job, best))
            best = reach;
    return best;
}
