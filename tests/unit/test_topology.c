/* Balanced dimensions, and reordering on simulated machines: one process plays every rank. */
#include "../random.h"
#include "base/error.h"
#include "base/memory.h"
#include "comm/grid.h"
#include "comm/reorder.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

/* Of all falling lists of `count` factors that are at most `most`, the largest last factor; 0 if there is none. */
static int best_last(int product, int count, int most)
{
    int best = count == 1 && product <= most ? product : 0;

    for (int factor = 1; count > 1 && factor <= MIN(most, product); factor++)
        if (product % factor == 0) {
            int last = best_last(product / factor, count - 1, factor);

            best = MAX(best, last);
        }
    return best;
}

static int balanced_spread(int product, int count)
{
    int dims[40] = {0};
    int64_t made = 1;

    dims_balance(product, count, dims);
    for (int i = 0; i < count; i++) {
        assert_in_range(dims[i], 1, i ? dims[i - 1] : product);
        made *= dims[i];
    }
    assert_int_equal(made, product);
    return dims[0] - dims[count - 1];
}

static void dimensions_are_as_close_as_can_be(void **state)
{
    (void)state;
    for (int product = 1; product <= 1200; product++)
        for (int count = 2; count <= 5; count++) {
            int spread = INT_MAX;

            for (int first = 1; first <= product; first++) {
                int last = product % first ? 0 : best_last(product / first, count - 1, first);

                spread = last ? MIN(spread, first - last) : spread;
            }
            assert_int_equal(balanced_spread(product, count), spread);
        }
    for (int count = 1; count <= 40; count++) {
        assert_int_equal(balanced_spread(INT_MAX, count), count > 1 ? INT_MAX - 1 : 0);
        balanced_spread(2095133040, count); /* which has the most divisors */
        assert_int_equal(balanced_spread(1 << 30, count), count > 30 || 30 % count ? 1 << 30 / count : 0);
    }
}

struct simulation {
    struct survey survey;
    int size, *holders;
    struct site *sites;
    struct edges edges; /* all of them, from both ends */
    int most_held;      /* by one rank in a survey */
};

static int by_owner_and_peer(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->owner != b->owner ? a->owner - b->owner : a->peer - b->peer;
}

static int simulated_wishes(struct survey *survey, const struct clusters *clusters, struct wish *wishes)
{
    struct simulation *s = CONTAINER_OF(survey, struct simulation, survey);
    struct edge *borders = memory_zeroed(s->edges.count, sizeof *borders);
    int count = 0;

    for (int i = 0; i < s->edges.count; i++)
        count += clusters_may_join(clusters, s->edges.items[i], &borders[count]);
    qsort(borders, count, sizeof *borders, by_owner_and_peer);
    for (int rank = 0, end = 0; rank < s->size; rank++) {
        int first = end;

        while (end < count && borders[end].owner == rank)
            end++;
        wishes[rank] = wish_choose((struct edges){end - first, borders + first});
        s->most_held = MAX(s->most_held, end - first);
    }
    free(borders);
    return OK;
}

static int simulated_cut(struct survey *survey, const int *domains, int64_t *weight)
{
    *weight = edges_cut(CONTAINER_OF(survey, struct simulation, survey)->edges, domains);
    return OK;
}

/* Ranks fill one node after another, and each node has two NUMA domains. */
static struct simulation simulation_open(int size, int node_size)
{
    struct simulation s = {.survey = {simulated_wishes, simulated_cut},
                           .size = size,
                           .holders = memory_zeroed(size, sizeof(int)),
                           .sites = memory_zeroed(size, sizeof(struct site)),
                           .edges.items = memory_zeroed(16 * (size_t)size, sizeof(struct edge))};

    for (int rank = 0; rank < size; rank++) {
        s.holders[rank] = rank;
        s.sites[rank] = (struct site){rank / node_size, rank % node_size * 2 / node_size};
    }
    return s;
}

static void edge_add(struct simulation *s, int from, int to, int weight)
{
    s->edges.items[s->edges.count++] = (struct edge){from, to, weight, false};
    s->edges.items[s->edges.count++] = (struct edge){to, from, weight, true};
}

static void grid_add(struct simulation *s, const struct grid *grid)
{
    for (int vertex = 0; vertex < s->size; vertex++)
        for (int dimension = 0; dimension < grid->dimensions; dimension++)
            if (grid_shift(grid, vertex, dimension, 1) != NO_NEIGHBOR)
                edge_add(s, vertex, grid_shift(grid, vertex, dimension, 1), 1);
}

struct cuts {
    long nodes, numa; /* the second includes the first */
};

static struct cuts cuts_count(const struct simulation *s)
{
    struct cuts cuts = {0};

    for (int i = 0; i < s->edges.count; i += 2) {
        struct edge edge = s->edges.items[i];
        struct site a = s->sites[s->holders[edge.owner]], b = s->sites[s->holders[edge.peer]];

        cuts.nodes += a.node != b.node ? edge.weight : 0;
        cuts.numa += a.node != b.node || a.numa != b.numa ? edge.weight : 0;
    }
    return cuts;
}

/* Reorders as that grid, or as a graph if it is NULL, checks what must always hold, and frees the arrays. */
static struct cuts simulation_run(struct simulation *s, const struct grid *grid, const char *name)
{
    struct cuts given = cuts_count(s);
    bool *taken = memory_zeroed(s->size, sizeof *taken);

    if (grid)
        reorder_grid(grid, s->sites, s->holders);
    else
        assert_int_equal(reorder_graph(&s->survey, s->size, s->sites, s->holders), OK);
    for (int vertex = 0; vertex < s->size; vertex++) {
        assert_false(taken[s->holders[vertex]]);
        taken[s->holders[vertex]] = true;
    }

    struct cuts cuts = cuts_count(s);

    assert_true(cuts.nodes < given.nodes || (cuts.nodes == given.nodes && cuts.numa <= given.numa));
    if (name)
        printf("simulated: %s: between nodes %ld given, %ld reordered; between NUMA domains %ld given, %ld reordered\n",
               name, given.nodes, cuts.nodes, given.numa, cuts.numa);
    free(taken);
    free(s->holders);
    free(s->sites);
    free(s->edges.items);
    return cuts;
}

static void simulated_cube_is_cut_into_cubes(void **state)
{
    struct grid grid = {3, (int[]){8, 8, 8}, (int[]){0, 0, 0}};

    (void)state;
    for (int as_graph = 0; as_graph < 2; as_graph++) {
        struct simulation s = simulation_open(512, 64);

        grid_add(&s, &grid);

        struct cuts given = cuts_count(&s);
        struct cuts cuts = as_graph ? simulation_run(&s, NULL, "the same as a distributed graph")
                                    : simulation_run(&s, &grid, "edges of an 8 x 8 x 8 grid on 8 nodes");

        assert_true(2 * cuts.nodes <= given.nodes);
        assert_int_equal(cuts.numa, 3 * 64 + 8 * 16);
        assert_true(s.most_held < s.edges.count / 32);
    }
}

static void simulated_large_grid_is_cut_into_cubes(void **state)
{
    struct grid grid = {3, (int[]){32, 32, 32}, (int[]){0, 0, 0}};
    struct simulation s = simulation_open(32768, 64);

    (void)state;
    grid_add(&s, &grid);
    assert_int_equal(simulation_run(&s, &grid, "edges of a 32 x 32 x 32 grid on 512 nodes").nodes, 3 * 7 * 32 * 32);
}

/* Rings of 6 with heavy edges are paired by lighter ones, and hidden by a shuffle and by noise. */
static void simulated_heavy_rings_are_found(void **state)
{
    enum { SIZE = 240 };
    struct simulation s = simulation_open(SIZE, 12);
    uint64_t seed = random_seed(3);
    int names[SIZE] = {0};

    (void)state;
    for (int i = 0; i < SIZE; i++) {
        int other = random_below(&seed, i + 1);

        names[i] = names[other];
        names[other] = i;
    }
    for (int i = 0; i < SIZE; i++) {
        edge_add(&s, names[i], names[i / 6 * 6 + (i + 1) % 6], 1000000);
        edge_add(&s, names[i], names[i / 12 * 12 + (i + 6) % 12], 1000);
        edge_add(&s, names[i], random_below(&seed, SIZE), 1);
    }

    struct cuts cuts = simulation_run(&s, NULL, "weight of 40 shuffled rings on 20 nodes");

    assert_true(cuts.nodes <= SIZE && cuts.numa <= 1001L * SIZE);
}

static void simulated_reordering_never_cuts_more(void **state)
{
    uint64_t seed = random_seed(4);

    (void)state;
    for (int trial = 0; trial < 400; trial++) {
        int dims[3], periods[3], nodes = 1 + random_below(&seed, 7);
        struct grid grid = {random_below(&seed, 4), dims, periods};

        for (int i = 0; i < 3; i++) {
            dims[i] = 1 + random_below(&seed, 6);
            periods[i] = random_below(&seed, 2);
        }

        struct simulation s = simulation_open(grid_size(&grid), 1 + random_below(&seed, 12));

        for (int rank = 0; trial & 1 && rank < s.size; rank++)
            s.sites[rank] = (struct site){random_below(&seed, nodes), random_below(&seed, 3) - 1};
        grid_add(&s, &grid);
        for (int vertex = 0; trial & 2 && vertex < s.size; vertex++)
            edge_add(&s, vertex, random_below(&seed, s.size), INT_MAX >> random_below(&seed, 32));
        simulation_run(&s, trial & 2 ? NULL : &grid, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dimensions_are_as_close_as_can_be),      cmocka_unit_test(simulated_cube_is_cut_into_cubes),
        cmocka_unit_test(simulated_large_grid_is_cut_into_cubes), cmocka_unit_test(simulated_heavy_rings_are_found),
        cmocka_unit_test(simulated_reordering_never_cuts_more),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
