/* Plans for random graphs on random machines, made into schedules and run in the simulator. */
#include "../random.h"
#include "base/memory.h"
#include "coll/neighbor/steps.h"
#include "simulator.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

/* After those that it needs. */
#include <cmocka.h>

enum { MOST_RANKS = 64, MOST_EDGES = 400 };

struct ends {
    int count, ranks[MOST_EDGES], counts[MOST_EDGES], displacements[MOST_EDGES + 1];
    int names[MOST_EDGES]; /* of the data */
    int *values;
};

static struct member {
    struct ends in, out;
    struct place place;
    struct coll_args args;
} members[MOST_RANKS];
static struct simulated ranks[MOST_RANKS];
static int size, node_count, node_of[MOST_RANKS];
static bool one_block;

static void job_open(int rank_count, int nodes, bool allgather)
{
    size = rank_count;
    node_count = nodes;
    one_block = allgather;
    memset(members, 0, sizeof members);
    for (int rank = 0; rank < size; rank++) {
        node_of[rank] = rank * nodes / size;
        members[rank].place = (struct place){-1, -1, -1, -1};
    }
}

static void ends_add(struct ends *ends, int peer, int count, int name)
{
    assert_true(ends->count < MOST_EDGES);
    ends->ranks[ends->count] = peer;
    ends->counts[ends->count] = count;
    ends->names[ends->count] = name;
    ends->displacements[ends->count + 1] = ends->displacements[ends->count] + count;
    ends->count++;
}

static void edge_add(int source, int destination, int count)
{
    struct ends *out = &members[source].out;
    int name = source * MOST_EDGES + (one_block ? 0 : out->count);

    count = one_block && out->count ? out->counts[0] : count;
    ends_add(out, destination, count, name);
    ends_add(&members[destination].in, source, count, name);
}

static void all_edges_add(int count)
{
    for (int i = 0; i < size * size; i++)
        edge_add(i / size, i % size, count);
}

static int value_at(const struct ends *ends, int edge, int i)
{
    return ends->names[edge] * 4096 + i + 1;
}

static struct blocks blocks_make(struct ends *ends)
{
    ends->values = memory_zeroed((size_t)ends->displacements[ends->count] + 1, sizeof(int));
    return (struct blocks){{ends->values, ends->counts[0], datatype_int},
                           .counts = {.values = ends->counts},
                           .displacements = {.values = ends->displacements}};
}

static void member_open(int rank)
{
    struct member *member = &members[rank];
    struct ends *out = &member->out;

    member->args =
        (struct coll_args){.kind = one_block ? COLL_NEIGHBOR_ALLGATHER : COLL_NEIGHBOR_ALLTOALL,
                           .send = blocks_make(out),
                           .recv = blocks_make(&member->in),
                           .neighborhood = {member->in.count, out->count, member->in.ranks, out->ranks, false}};
    for (int edge = 0; edge < out->count; edge++)
        for (int i = 0; i < out->counts[edge]; i++)
            out->values[out->displacements[edge] + i] = value_at(out, edge, i);
    ranks[rank] = (struct simulated){
        .team = {.rank = rank, .local = {size, .stride = 1}}, .node = node_of[rank], .interleaves = true};
    sched_init(&ranks[rank].sched, &ranks[rank].team);
}

static void node_plan(int node, enum reach reach, struct estimates *whole_job)
{
    struct edge *edges = memory_zeroed(2 * (size_t)size * MOST_EDGES, sizeof *edges);
    struct place places[MOST_RANKS];
    int locals[MOST_RANKS], count = 0;
    struct site site = {size, one_block, node_of, node_count, 0, locals, places};

    for (int rank = 0; rank < size; rank++) {
        if (node_of[rank] != node)
            continue;

        int own_count;
        struct edge *own = edges_list(&members[rank].args, rank, &own_count);

        memcpy(edges + count, own, (size_t)own_count * sizeof *own);
        count += own_count;
        places[site.local_count] = members[rank].place;
        locals[site.local_count++] = rank;
        free(own);
    }
    edges_route(&site, edges, count);
    for (int i = 0; i < site.local_count; i++) {
        struct plan plan = plan_make(&site, edges, count, locals[i], reach);
        struct estimates own = estimates_make(&site, edges, count, locals[i]);

        estimates_merge(whole_job, &own);
        steps_planned(&ranks[locals[i]].sched, &members[locals[i]].args, &plan, edges, count, NULL);
        plan_free(&plan);
    }
    free(edges);
}

struct outcome {
    struct traffic between_nodes;
    int messages_between_packages;
    enum reach chosen;
};

static struct outcome job_run(enum reach reach)
{
    struct estimates estimates = {0};

    for (int rank = 0; rank < size; rank++)
        member_open(rank);
    for (int node = 0; node < node_count; node++)
        node_plan(node, reach, &estimates);

    const char *fault = simulate(ranks, size);
    struct outcome outcome = {traffic_between_nodes(ranks, size), .chosen = estimates_choose(&estimates)};

    assert_string_equal(fault ? fault : "", "");
    for (int rank = 0; rank < size; rank++) {
        struct sched *s = &ranks[rank].sched;
        const struct ends *in = &members[rank].in;

        for (int edge = 0; edge < in->count; edge++)
            for (int i = 0; i < in->counts[edge]; i++)
                assert_int_equal(in->values[in->displacements[edge] + i], value_at(in, edge, i));
        for (const struct step *step = s->steps; step != sched_end(s); step++)
            outcome.messages_between_packages +=
                step->kind == STEP_SEND && members[step->peer].place.package != members[rank].place.package;
        sched_clear(s);
        free(members[rank].in.values);
        free(members[rank].out.values);
    }
    return outcome;
}

static int length_draw(uint64_t *state, bool all_short)
{
    if (all_short || random_below(state, 8))
        return random_below(state, 12);
    return SHORT_EDGE_BYTES / (int)sizeof(int) - 3 + random_below(state, 6);
}

static void every_reach_delivers_every_edge(void **unused)
{
    uint64_t state = random_seed(1);

    (void)unused;
    for (int round = 0; round < 60; round++) {
        job_open(1 + random_below(&state, 40), 1 + random_below(&state, 5), round % 2);
        for (int rank = 0; rank < size; rank++) {
            int part = random_below(&state, 8);

            node_of[rank] = random_below(&state, node_count);
            if (random_below(&state, 10))
                members[rank].place = (struct place){part / 4, part / 2, round % 3 ? part : part / 4, rank};
        }
        for (int edges = random_below(&state, 60 * size); edges; edges--) {
            int source = random_below(&state, size), destination = random_below(&state, size);

            edge_add(source, destination, length_draw(&state, round % 4 < 2));
        }
        for (enum reach reach = REACH_PEERS; reach < REACHES; reach++)
            job_run(reach);
    }
}

static void a_gathered_block_crosses_once(void **unused)
{
    (void)unused;
    job_open(32, 4, true);
    all_edges_add(25);

    struct outcome outcome = job_run(REACH_NODES);

    assert_int_equal(outcome.chosen, REACH_NODES);
    assert_int_equal(outcome.between_nodes.messages, 4 * 3);
    assert_int_equal(outcome.between_nodes.bytes, 32 * 3 * 100);
    /* No rank has more than one of its node's three messages. */
    assert_int_equal(outcome.between_nodes.most_bytes, 8 * 100);
}

static void many_short_edges_merge_between_packages(void **unused)
{
    (void)unused;
    job_open(64, 1, false);
    for (int rank = 0; rank < size; rank++)
        members[rank].place.package = rank / 32;
    all_edges_add(2);

    struct outcome outcome = job_run(REACH_ALL);

    assert_int_equal(outcome.chosen, REACH_ALL);
    assert_int_equal(outcome.messages_between_packages, 2);
}

static void forwarding_is_refused_where_it_would_lose(void **unused)
{
    (void)unused;
    job_open(8, 2, false);
    all_edges_add(SHORT_EDGE_BYTES / sizeof(int) + 1);
    assert_int_equal(job_run(REACH_ALL).between_nodes.messages, 2 * 4 * 4);

    /* Merging these would halve the messages, but no rank has more than one to send as it is. */
    job_open(4, 2, false);
    edge_add(0, 2, 1);
    edge_add(1, 3, 1);
    assert_int_equal(job_run(REACH_NODES).chosen, REACH_PEERS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reach_delivers_every_edge),
        cmocka_unit_test(a_gathered_block_crosses_once),
        cmocka_unit_test(many_short_edges_merge_between_packages),
        cmocka_unit_test(forwarding_is_refused_where_it_would_lose),
    };

    datatype_open();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
