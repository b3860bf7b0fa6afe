/* Every collective algorithm against the naive model, on simulated ranks. */
#include "../collective_model.h"
#include "base/error.h"
#include "base/settings.h"
#include "coll/algorithm.h"
#include "datatype/recipe.h"
#include "simulator.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { MOST_RANKS = 17, MOST_SIMULATED = 1001, PIPELINED = 17000 /* items that make three segments */ };

static struct datatype *types[LAYOUTS];
static struct op *ops[OPERATIONS];
static uint64_t state;

enum { USUAL_AREA = 64 << 10 };
static uint32_t area_bytes = USUAL_AREA;

/* By process. Node 0 is as oversubscribed as a check asks for, and each next node the opposite. */
static int nodes[MOST_SIMULATED];

enum spread { ONE_NODE, BLOCKS, ROUND_ROBIN, UNEVEN_BLOCKS, SCATTERED, SPREADS };

/* By process too. */
static struct place places[MOST_SIMULATED];

static struct place place_of(int process)
{
    return places[process];
}

/* A machine whose parts hold ranks in runs, in turn or at random; or that has none. Some ranks may be unbound. */
static void places_draw(int processes)
{
    int order = random_below(&state, 4), in_cache = 1 + random_below(&state, 4), in_numa = 1 + random_below(&state, 3);
    int caches = (processes + in_cache - 1) / in_cache;
    bool has_unbound = !random_below(&state, 4);

    for (int i = 0; i < processes; i++) {
        int cache = order == 0 ? i / in_cache : order == 1 ? i % caches : order == 2 ? random_below(&state, caches) : 0;

        places[i] = (struct place){cache / in_numa / 2, cache / in_numa, cache, i};
        if (has_unbound && !random_below(&state, 5))
            places[i] = (struct place){-1, -1, -1, -1};
    }
}

static void nodes_set(enum spread spread, int processes, int node_count)
{
    places_draw(processes);
    for (int i = 0; i < processes; i++) {
        if (spread == UNEVEN_BLOCKS)
            nodes[i] = i ? nodes[i - 1] + (random_below(&state, processes) < node_count) : 0;
        else if (spread == SCATTERED)
            nodes[i] = random_below(&state, node_count);
        else
            nodes[i] = spread == BLOCKS ? i * node_count / processes : spread == ROUND_ROBIN ? i % node_count : 0;
    }
}

static void nodes_draw(int processes)
{
    int node_count = 2 + random_below(&state, 1 + processes / 2);

    nodes_set(BLOCKS + random_below(&state, SPREADS - BLOCKS), processes, node_count);
}

static int back_to_one_node(void **unused)
{
    (void)unused;
    nodes_set(ONE_NODE, MOST_SIMULATED, 1);
    settings.thresholds = NULL;
    area_bytes = USUAL_AREA;
    return 0;
}

static void user_operator(struct op *op, const void *in, struct buffer inout)
{
    enum item_layout layout = PLAIN;

    while (types[layout] != inout.type)
        layout++;
    items_combine(op->commutative ? USER_SUM : USER_COMPOSE, layout, in, inout.base, inout.count);
}

static struct datatype *derived(enum combiner combiner, struct datatype *old, int count, const int64_t *numbers)
{
    struct recipe *recipe = recipe_new(combiner, count, 1);
    struct datatype *type;

    memcpy(recipe->numbers, numbers, (size_t)count * sizeof *numbers);
    recipe->types[0] = old;
    assert_int_equal(datatype_create(recipe, &type), OK);
    return type;
}

static int set_up(void **unused)
{
    static struct op sum = {.object.references = 1, .commutative = true, .call = user_operator};
    static struct op compose = {.object.references = 1, .call = user_operator};

    (void)unused;
    state = random_seed(1);
    datatype_open();
    types[PLAIN] = table_find(&datatype_table, TYPE_UINT64_T);
    types[PAIRED] = derived(COMBINER_CONTIGUOUS, types[PLAIN], 1, (int64_t[]){2});
    types[GAPPED] = derived(COMBINER_HINDEXED_BLOCK, types[PLAIN], 3, (int64_t[]){1, 1, -8});
    types[GAPPED] = derived(COMBINER_RESIZED, types[GAPPED], 2, (int64_t[]){-16, 16});
    types[BACKWARD] = derived(COMBINER_RESIZED, types[PLAIN], 2, (int64_t[]){0, -8});
    ops[BUILTIN_SUM] = table_find(&op_table, OP_SUM);
    ops[USER_SUM] = &sum;
    ops[USER_COMPOSE] = &compose;
    return 0;
}

static int force_text(const char *text)
{
    settings.algorithms = text;
    return coll_open();
}

static void force(const struct algorithm *algorithm)
{
    static char text[64];

    snprintf(text, sizeof text, "%s:%s", coll_names[algorithm->kind], algorithm->name);
    assert_int_equal(force_text(text), OK);
}

static struct blocks blocks_of(const struct call *call, const struct side *side, bool has_arrays)
{
    struct blocks blocks = {0};

    if (!side->words)
        return blocks;
    blocks.data = (struct buffer){side->base, side->counts[0], types[side->layout]};
    if (has_arrays) {
        blocks.counts = (struct numbers){side->counts, true};
        blocks.displacements = (struct numbers){side->displacements, true};
    }
    if (call->variant == TYPED) {
        blocks.types = calloc((size_t)side->blocks, sizeof(struct datatype *));
        for (int i = 0; i < side->blocks; i++)
            blocks.types[i] = types[block_layout(call, side, i)];
    }
    return blocks;
}

static void rank_open(struct simulated *rank, int process, struct range local, struct range remote, bool oversubscribed)
{
    rank->team = (struct team){.rank = process - local.first,
                               .local = {local.size, local.first, 1, NULL},
                               .remote = {remote.size, remote.first, 1, NULL},
                               .inter = local.first != remote.first,
                               .oversubscribed = oversubscribed != nodes[process] % 2,
                               .placed = true,
                               .area_bytes = area_bytes,
                               .place_of = place_of};
    rank->node = nodes[process];
    for (int i = 0; i < local.size && !rank->team.placement; i++)
        if (nodes[local.first + i] != rank->node)
            rank->team.placement = placement_new(local.size, nodes + local.first, MOST_SIMULATED);
    sched_init(&rank->sched, &rank->team);
}

static void rank_close(struct simulated *rank)
{
    sched_clear(&rank->sched);
    coll_forget(&rank->team);
    team_unplace(&rank->team);
}

static void part_build(struct sched *s, const struct call *call, const struct part *part)
{
    bool varies = call->variant != EQUAL && !kind_reduces(call->kind);
    struct coll_args args = {
        .kind = (enum coll_kind)call->kind,
        .in_place = part->in_place,
        .root_has_counts = varies && kind_has_root(call->kind),
        .op = kind_reduces(call->kind) ? ops[call->operation] : NULL,
        .send = blocks_of(call, &part->send, varies && call_is_personal(call)),
        .recv = blocks_of(call, &part->recv, varies && call->kind != SCATTER),
    };
    int64_t shares[s->size];

    if (kind_has_root(call->kind) && range_holds(part->remote, call->root))
        args.root = call->root - part->remote.first;
    else if (kind_has_root(call->kind))
        args.root = call->root == part->process ? ROOT_HERE : ROOT_BESIDE;
    if (call->kind == REDUCE_SCATTER) {
        for (int i = 0; i < s->size; i++)
            shares[i] = call_share(call, part, i) / layouts[part->recv.layout].items;
        args.recv.data.count = shares[s->rank];
        args.recv.counts = (struct numbers){call->variant == VARYING ? shares : NULL, true};
    }
    coll_build(s, &args);
    free(args.send.types);
    free(args.recv.types);
}

static struct traffic call_check(const struct call *call, bool oversubscribed)
{
    struct simulated *ranks = calloc((size_t)call->processes, sizeof *ranks);
    struct part *parts = calloc((size_t)call->processes, sizeof *parts);
    uint64_t everyone = call->processes < 64 ? (UINT64_C(1) << call->processes) - 1 : UINT64_MAX;

    for (int i = 0; i < call->processes; i++) {
        part_open(&parts[i], call, i);
        part_fill(&parts[i], call, 0);
        rank_open(&ranks[i], i, parts[i].local, parts[i].remote, oversubscribed);
        part_build(&ranks[i].sched, call, &parts[i]);
    }
    const char *fault = simulate(ranks, call->processes);
    struct traffic traffic = fault ? (struct traffic){0} : traffic_between_nodes(ranks, call->processes);
    for (int i = 0; i < call->processes; i++) {
        if (!fault && !part_is_right(&parts[i]))
            fault = "a wrong result";
        if (!fault && call->kind == BARRIER && ranks[i].hearing_of != everyone)
            fault = "a rank could leave the barrier early";
        rank_close(&ranks[i]);
        part_close(&parts[i]);
    }
    free(ranks);
    free(parts);
    if (fault) {
        call_print(call);
        for (int i = 0; i < call->processes; i++)
            fprintf(stderr, "%s%d%s", i ? "" : "on nodes ", nodes[i], i + 1 < call->processes ? " " : "\n");
        fail_msg("%s, with %s forced", fault, settings.algorithms ? settings.algorithms : "nothing");
    }
    return traffic;
}

/* Every variant, operator and choice of place. */
static void each_form_check(enum kind kind, int processes, int root, int count)
{
    for (int form = 0; form < kind_variants(kind) * (kind_reduces(kind) ? OPERATIONS : 1) * 2; form++) {
        struct call call = call_draw(&state, kind, processes, 0);

        call.root = root;
        call.count = count;
        call.in_place = form % 2 && kind > BCAST;
        call.variant = (enum variant)(form / 2 % kind_variants(kind));
        call.operation = (enum operation)(form / 2 / kind_variants(kind));
        call_check(&call, random_below(&state, 2));
    }
}

static void drawn_check(enum kind kind, int processes, int split, int count, bool oversubscribed)
{
    struct call call = call_draw(&state, kind, processes, split);

    call.root = random_below(&state, processes);
    call.count = count;
    call_check(&call, oversubscribed);
}

static void every_algorithm_size_and_root(void **unused)
{
    (void)unused;
    for (const struct algorithm *algorithm = algorithm_table; algorithm->name; algorithm++) {
        enum kind kind = (enum kind)algorithm->kind;

        force(algorithm);
        for (int size = 1; size <= MOST_RANKS; size++) {
            bool spreads = algorithm->preconditions & IF_NODES;
            int counts[] = {1, 2, size > 1 ? size - 1 : 3, 2 * size + 2};

            for (int i = 0; i < (kind_has_root(kind) ? MAX(size, 4) : 4) * (spreads ? 3 : 1); i++) {
                nodes_set(ONE_NODE, size, 1);
                if (spreads)
                    nodes_draw(size);
                each_form_check(kind, size, i % size, counts[(i + size) % 4]);
            }
            drawn_check(kind, size, 0, 0, false);
        }
    }
}

/* With low thresholds a few ranks make a deep tree, and a few items many segments. Every algorithm is forced in turn on
 * random machines, and the last turn leaves the choice to Godwit. */
static void deep_trees_and_short_segments(void **unused)
{
    static char text[200];

    (void)unused;
    for (const struct algorithm *algorithm = algorithm_table;; algorithm++) {
        for (int i = 0; i < (algorithm->name ? 12 : 400); i++) {
            int size = i % 3 ? 3 + random_below(&state, 20) : 4 << random_below(&state, 3);
            enum kind kind = algorithm->name ? (enum kind)algorithm->kind : (enum kind)(i % KINDS);

            snprintf(text, sizeof text,
                     "fan:%d,few_ranks:%d,tiny_bytes:%d,short_bytes:64,publish_bytes:8,long_bytes:%d,segment_bytes:%d",
                     2 + random_below(&state, 3), 2 + random_below(&state, 6), 16 << random_below(&state, 3),
                     16 << random_below(&state, 4), 24 << random_below(&state, 4));
            settings.thresholds = text;
            area_bytes = random_below(&state, 8) ? 40U << random_below(&state, 4) : 0;
            if (algorithm->name)
                force(algorithm);
            else
                assert_int_equal(force_text(NULL), OK);
            if (random_below(&state, 3))
                nodes_set(ONE_NODE, size, 1);
            else
                nodes_draw(size);
            each_form_check(kind, size, random_below(&state, size), 1 + random_below(&state, i % 2 ? 4 : 50));
        }
        if (!algorithm->name)
            break;
    }
}

static void pipelines_of_several_segments(void **unused)
{
    (void)unused;
    for (const struct algorithm *algorithm = algorithm_table; algorithm->name; algorithm++) {
        if (strcmp(algorithm->name, "chain") != 0 && strcmp(algorithm->name, "binary") != 0)
            continue;
        force(algorithm);
        for (int size = 1; size <= 6; size++)
            each_form_check((enum kind)algorithm->kind, size, size / 2, PIPELINED + size % 2);
    }
}

/* Ranks that chose differently would deadlock or disagree on a length. */
static void ranks_choose_alike(void **unused)
{
    static const int sizes[] = {2, 3, 5, 8, 18};

    (void)unused;
    force_text(NULL);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        bool per_rank = kind_variants(kind) > 1;

        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            for (int count = 2; count * (per_rank ? sizes[i] * sizes[i] : sizes[i]) <= 1 << 18; count *= 4)
                for (int setting = 0; setting < 3; setting++) {
                    nodes_set(ONE_NODE, sizes[i], 1);
                    if (setting == 2)
                        nodes_draw(sizes[i]);
                    drawn_check(kind, sizes[i], 0, count, setting == 2 ? random_below(&state, 2) : setting);
                }
    }
}

/* Every flat algorithm may be forced on a team that spans nodes, and as a part of a form in two levels. */
static void any_parts_make_two_levels(void **unused)
{
    static const char *const wholes[] = {"allreduce:lanes", "allreduce:nodes", "allgather:nodes"};
    char text[64];

    (void)unused;
    for (const struct algorithm *part = algorithm_table; part->name; part++) {
        for (size_t i = 0; i < 4 * COUNT_OF(wholes); i++) {
            int size = 3 + random_below(&state, MOST_RANKS - 2), count = 1 + random_below(&state, 40);

            snprintf(text, sizeof text, "%s,%s:%s", wholes[i / 4], coll_names[part->kind], part->name);
            assert_int_equal(force_text(text), OK);
            nodes_draw(size);
            each_form_check(i / 4 < 2 ? ALLREDUCE : ALLGATHER, size, 0, count);
            drawn_check((enum kind)part->kind, size, 0, count, i % 2);
        }
    }
    force_text(NULL);
}

static struct traffic traffic_of(enum kind kind, int count, bool oversubscribed)
{
    return call_check(&(struct call){.kind = kind, .processes = 32, .root = 13, .count = count}, oversubscribed);
}

static void little_crosses_between_four_nodes_of_eight(void **unused)
{
    enum { ITEMS = 1 << 14, BYTES = 8 * ITEMS };
    static const int messages[KINDS] = {[BARRIER] = 8,    [BCAST] = 3,  [GATHER] = 3,    [SCATTER] = 3,
                                        [ALLGATHER] = 12, [REDUCE] = 3, [ALLREDUCE] = 8, [REDUCE_SCATTER] = 6};

    (void)unused;
    force_text(NULL);
    for (enum spread spread = BLOCKS; spread <= ROUND_ROBIN; spread++) {
        nodes_set(spread, 32, 4);
        for (enum kind kind = 0; kind < KINDS; kind++)
            for (int oversubscribed = 0; oversubscribed < 2 && messages[kind]; oversubscribed++)
                assert_int_equal(traffic_of(kind, 1, oversubscribed).messages, messages[kind]);

        /* Short blocks cross in one message for each pair of nodes, even where only the root knows their lengths. */
        assert_int_equal(traffic_of(ALLTOALL, 1, false).messages, 4 * 3);
        for (enum kind kind = GATHER; kind <= SCATTER; kind++) {
            struct call call = {.kind = kind, .variant = VARYING, .processes = 32, .root = 13, .count = 4};

            assert_int_equal(call_check(&call, false).messages, 3);
        }

        /* Each node sends 2 (N - 1) / N of a long all-reduce, and its ranks share that evenly. */
        struct traffic traffic = traffic_of(ALLREDUCE, ITEMS, false);
        assert_int_equal(traffic.bytes, 6 * BYTES);
        assert_int_equal(traffic.most_bytes, 6 * BYTES / 32);
    }
    nodes_set(BLOCKS, 32, 4);
    force_text("allreduce:doubling");
    assert_int_equal(traffic_of(ALLREDUCE, 1, false).messages, 64);
}

static void intercommunicators(void **unused)
{
    (void)unused;
    force_text(NULL);
    for (enum kind kind = 0; kind < SCAN; kind++) {
        for (int processes = 2; processes <= 9; processes++) {
            for (int split = 1; split < processes; split++) {
                for (int root = 0; root < processes; root++) {
                    struct call call = call_draw(&state, kind, processes, split);

                    call.root = root;
                    call.count = random_below(&state, 5);
                    nodes_set(ONE_NODE, processes, 1);
                    call_check(&call, root % 2);
                    nodes_draw(processes);
                    call_check(&call, root % 2);
                }
            }
        }
        drawn_check(kind, 5, 2, PIPELINED, false);
    }
}

static void a_thousand_ranks(void **unused)
{
    (void)unused;
    force_text(NULL);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        /* The schedules of these two grow with the square of the ranks. */
        struct call call = call_draw(&state, kind, kind == ALLGATHER || kind == ALLTOALL ? 150 : MOST_SIMULATED, 0);

        call.variant = EQUAL;
        call.root = 77;
        call.count = 1;
        nodes_set(ONE_NODE, call.processes, 1);
        call_check(&call, false);
        nodes_set(kind % 2 ? BLOCKS : SCATTERED, call.processes, 25);
        call_check(&call, false);
    }
    /* Several rounds of the flat exchange. */
    force_text("alltoall:flat");
    each_form_check(ALLTOALL, 70, 0, 2);
}

/* The terms differ so much in size that any other order of additions rounds differently. */
static void floating_sums_have_the_same_bits(void **unused)
{
    enum { COUNT = 37 };
    static double terms[MOST_RANKS][COUNT], sums[MOST_RANKS][COUNT];
    static struct simulated ranks[MOST_RANKS];
    struct datatype *type = table_find(&datatype_table, TYPE_DOUBLE);

    (void)unused;
    for (int i = 0; i < MOST_RANKS * COUNT; i++)
        terms[i / COUNT][i % COUNT] = (double)(int64_t)random_next(&state) / (1 + random_below(&state, 1000));
    for (const struct algorithm *algorithm = algorithm_table; algorithm->name; algorithm++) {
        force(algorithm);
        for (int size = 2; size <= MOST_RANKS && algorithm->kind == COLL_ALLREDUCE; size++) {
            nodes_set(ONE_NODE, size, 1);
            if (algorithm->preconditions & IF_NODES)
                nodes_draw(size);
            for (int i = 0; i < size; i++) {
                rank_open(&ranks[i], i, (struct range){0, size}, (struct range){0, size}, false);
                coll_build(&ranks[i].sched, &(struct coll_args){.kind = COLL_ALLREDUCE,
                                                                .op = ops[BUILTIN_SUM],
                                                                .send.data = {terms[i], COUNT, type},
                                                                .recv.data = {sums[i], COUNT, type}});
            }
            assert_null(simulate(ranks, size));
            for (int i = 0; i < size; i++) {
                assert_memory_equal(sums[i], sums[0], sizeof sums[0]);
                rank_close(&ranks[i]);
            }
        }
    }
}

/* Only the steps are built, so the buffers need not exist. */
static void long_allreduce_makes_no_extra_pass(void **unused)
{
    const int64_t count = (INT64_C(1) << 33) + 1;
    struct coll_args args = {.kind = COLL_ALLREDUCE,
                             .op = ops[BUILTIN_SUM],
                             .send.data = {address_add(NULL, 8), count, types[PLAIN]},
                             .recv.data = {address_add(NULL, 16 * count), count, types[PLAIN]}};
    struct simulated rank;
    int64_t written = 0;

    (void)unused;
    force_text(NULL);
    rank_open(&rank, 1, (struct range){0, 2}, (struct range){0, 2}, false);
    coll_build(&rank.sched, &args);
    for (const struct step *step = rank.sched.steps; step < rank.sched.steps + rank.sched.step_count; step++)
        written += step->kind == STEP_SEND ? 0 : step->data.count;
    assert_int_equal(written, count);
    assert_int_equal(rank.sched.scratch_bytes, 0);
    rank_close(&rank);
}

/* Without a kernel an operand must arrive whole, but one place serves them all. */
static void a_users_operator_needs_room_for_one_slice(void **unused)
{
    enum { ITEMS = 1 << 20, RANKS = 8 };
    struct buffer input = {address_add(NULL, 8), ITEMS, types[PLAIN]};
    struct simulated rank;

    (void)unused;
    force_text("allreduce:slices");
    rank_open(&rank, 3, (struct range){0, RANKS}, (struct range){0, RANKS}, false);
    coll_build(&rank.sched, &(struct coll_args){COLL_ALLREDUCE, .op = ops[USER_SUM], .send.data = input,
                                                .recv.data = buffer_slice(input, ITEMS, ITEMS)});
    assert_in_range(rank.sched.scratch_bytes, 1, USUAL_AREA);
    rank_close(&rank);
}

static int root_sends(const char *forced)
{
    struct simulated rank;
    char byte = 0;

    assert_int_equal(force_text(forced), OK);
    rank_open(&rank, 0, (struct range){0, 8}, (struct range){0, 8}, false);
    bcast_from_first(&rank.sched, buffer_of_bytes(&byte, 1));
    int steps = rank.sched.step_count;
    rank_close(&rank);
    return steps;
}

static void the_setting_forces_or_explains(void **unused)
{
    (void)unused;
    area_bytes = 0;
    assert_int_equal(root_sends("allreduce:ring,bcast:linear"), 7);
    assert_int_equal(root_sends("bcast:chain,scan:flat"), 1);
    assert_int_equal(root_sends(NULL), 3);

    static const char *const bad_algorithms[] = {"bcast:bin", "bcast", "bcast:", "scan:flat,bcast:ring,scan:flat"};
    for (size_t i = 0; i < COUNT_OF(bad_algorithms); i++) {
        assert_int_equal(force_text(bad_algorithms[i]), ERR_ARG);
        assert_non_null(strstr(error_explanation(),
                               "bcast:linear, bcast:binomial, bcast:binary, bcast:chain, bcast:nodes, bcast:tree."));
    }
    assert_int_equal(force_text("broadcast:chain"), ERR_ARG);
    assert_non_null(strstr(error_explanation(), "reduce_scatter, scan, exscan."));
}

static void thresholds_are_overridden_or_refused(void **unused)
{
    static const char *const bad_numbers[] = {"fan:1", "fan:", "fan:4x", "fan:-4", "long_bytes:99999999999999999999"};
    static const char *const bad_names[] = {"fan", "fa:4", "fan=4", "fan:4,,fan:4"};

    (void)unused;
    settings.thresholds = "fan:4,long_bytes:100";
    assert_int_equal(force_text(NULL), OK);
    assert_true(thresholds.fan == 4 && thresholds.long_bytes == 100 && thresholds.few_ranks == 16);
    for (size_t i = 0; i < COUNT_OF(bad_numbers) + COUNT_OF(bad_names); i++) {
        bool has_name = i < COUNT_OF(bad_numbers);

        settings.thresholds = has_name ? bad_numbers[i] : bad_names[i - COUNT_OF(bad_numbers)];
        assert_int_equal(force_text(NULL), ERR_ARG);
        assert_non_null(strstr(error_explanation(), has_name ? "needs a whole number" : "few_ranks fan tiny_bytes"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(every_algorithm_size_and_root, back_to_one_node),
        cmocka_unit_test_teardown(deep_trees_and_short_segments, back_to_one_node),
        cmocka_unit_test(pipelines_of_several_segments),
        cmocka_unit_test_teardown(ranks_choose_alike, back_to_one_node),
        cmocka_unit_test_teardown(any_parts_make_two_levels, back_to_one_node),
        cmocka_unit_test_teardown(little_crosses_between_four_nodes_of_eight, back_to_one_node),
        cmocka_unit_test_teardown(intercommunicators, back_to_one_node),
        cmocka_unit_test_teardown(a_thousand_ranks, back_to_one_node),
        cmocka_unit_test_teardown(floating_sums_have_the_same_bits, back_to_one_node),
        cmocka_unit_test(long_allreduce_makes_no_extra_pass),
        cmocka_unit_test(a_users_operator_needs_room_for_one_slice),
        cmocka_unit_test_teardown(the_setting_forces_or_explains, back_to_one_node),
        cmocka_unit_test_teardown(thresholds_are_overridden_or_refused, back_to_one_node),
    };

    return cmocka_run_group_tests(tests, set_up, NULL);
}
