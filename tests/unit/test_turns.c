/* The order of sends, on simulated ranks. */
#include "../random.h"
#include "coll/neighbor/turns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum { RANKS = 512, DEGREE = 20 };

static struct edge edges[2 * RANKS * DEGREE];
static struct plan plans[RANKS];
static struct turn *turns[RANKS];

/* Rank r sends to r + distances[r][k]. */
static void plans_make(int distances[RANKS][DEGREE])
{
    struct site site = {.size = RANKS};
    int count = 0;

    for (int rank = 0; rank < RANKS; rank++)
        for (int k = 0; k < 2 * DEGREE; k++)
            edges[count++] = (struct edge){.source = rank,
                                           .destination = (rank + distances[rank][k / 2]) % RANKS,
                                           .sequence = k / 2,
                                           .incoming = k % 2,
                                           .bytes = 8};
    for (int rank = 0; rank < RANKS; rank++) {
        plans[rank] = plan_make(&site, edges, count, rank, REACH_PEERS);
        turns[rank] = turns_begin(&plans[rank]);
    }
}

static void words_carry(bool from_senders)
{
    for (int rank = 0; rank < RANKS; rank++) {
        for (int i = 0; i < plans[rank].passage_count; i++) {
            const struct passage *passage = &plans[rank].passages[i];
            const struct plan *other = &plans[passage->peer];

            for (int j = 0; passage->sending == from_senders && j < other->passage_count; j++)
                if (other->passages[j].sending != from_senders && other->passages[j].peer == rank)
                    turns[passage->peer][j] = turns[rank][i];
        }
    }
}

/* Messages that reach a rank in the same turn as another, going by the order of the plans. */
static int clashes_count(void)
{
    static bool taken[RANKS][DEGREE];
    int clashes = 0;

    memset(taken, 0, sizeof taken);
    for (int rank = 0; rank < RANKS; rank++) {
        for (int i = 0; i < plans[rank].passage_count && plans[rank].passages[i].sending; i++) {
            clashes += taken[plans[rank].passages[i].peer][i];
            taken[plans[rank].passages[i].peer][i] = true;
        }
    }
    return clashes;
}

static int clashes_after_ordering(void)
{
    for (int round = 0; round < TURN_ROUNDS; round++) {
        words_carry(true);
        for (int rank = 0; rank < RANKS; rank++)
            turns_judge(&plans[rank], turns[rank]);
        words_carry(false);
        for (int rank = 0; rank < RANKS; rank++)
            turns_trade(&plans[rank], turns[rank], round);
    }
    for (int rank = 0; rank < RANKS; rank++) {
        uint32_t slots[RANKS];
        uint64_t before = 0, after = 0;

        for (int i = 0; i < plans[rank].passage_count; i++)
            before += slots[i] = (uint32_t)plans[rank].passages[i].first;
        turns_apply(&plans[rank], turns[rank], slots);
        for (int i = 0; i < plans[rank].passage_count; i++) {
            assert_int_equal(slots[i], plans[rank].passages[i].first);
            after += slots[i];
        }
        assert_int_equal(after, before);
    }

    int clashes = clashes_count();

    for (int rank = 0; rank < RANKS; rank++) {
        plan_free(&plans[rank]);
        free(turns[rank]);
    }
    return clashes;
}

static void a_periodic_stencil_has_no_clash(void **state)
{
    static int distances[RANKS][DEGREE];

    (void)state;
    for (int rank = 0; rank < RANKS; rank++)
        for (int k = 0; k < DEGREE; k++)
            distances[rank][k] = k % 2 ? 1 + 3 * k : RANKS - 1 - 3 * k;
    plans_make(distances);
    assert_int_equal(clashes_count(), 0);
    assert_int_equal(clashes_after_ordering(), 0);
}

static void a_random_graph_loses_half_its_clashes(void **state)
{
    static int distances[RANKS][DEGREE];
    uint64_t random = random_seed(5);

    (void)state;
    for (int rank = 0; rank < RANKS; rank++)
        for (int k = 0; k < DEGREE; k++)
            distances[rank][k] = 1 + random_below(&random, RANKS - 1);
    plans_make(distances);

    int before = clashes_count(), after = clashes_after_ordering();

    printf("simulated: of %d edges, %d clash by distance alone and %d after trading\n", RANKS * DEGREE, before, after);
    assert_true(2 * after < before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_periodic_stencil_has_no_clash),
                                       cmocka_unit_test(a_random_graph_loses_half_its_clashes)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
