/* Groups against a model that keeps plain lists and searches them from the start. */
#include "../random.h"
#include "base/error.h"
#include "base/memory.h"
#include "comm/group.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum { PROCESSES = 24, POOL = 8, ROUNDS = 20000 };

struct model {
    int size, processes[PROCESSES];
    struct group *group;
};

static int model_rank(const struct model *model, int process)
{
    for (int rank = 0; rank < model->size; rank++)
        if (model->processes[rank] == process)
            return rank;
    return NO_RANK;
}

static void model_append(struct model *to, const struct model *from, const struct model *sieve, bool inside)
{
    for (int rank = 0; rank < from->size; rank++)
        if ((model_rank(sieve, from->processes[rank]) != NO_RANK) == inside)
            to->processes[to->size++] = from->processes[rank];
}

static void model_check(const struct model *model)
{
    const int *processes = model->processes;
    bool strided = true;

    assert_int_equal(model->group->map.size, model->size);
    assert_int_equal(model->group->object.id == GROUP_EMPTY, model->size == 0);
    for (int rank = 0; rank < model->size; rank++) {
        assert_int_equal(rank_map_process(&model->group->map, rank), processes[rank]);
        strided &= rank < 2 || processes[rank] == processes[0] + rank * (processes[1] - processes[0]);
    }
    assert_int_equal(model->group->map.processes == NULL, strided);
    for (int process = 0; process <= PROCESSES; process++)
        assert_int_equal(group_rank(model->group, process), model_rank(model, process));
}

static void model_compare(const struct model *a, const struct model *b)
{
    int shared = 0, in_place = 0;

    for (int rank = 0; rank < a->size; rank++) {
        shared += model_rank(b, a->processes[rank]) != NO_RANK;
        in_place += model_rank(b, a->processes[rank]) == rank;
    }
    assert_int_equal(group_overlap(a->group, b->group), shared);
    if (shared < MAX(a->size, b->size))
        assert_int_equal(group_compare(a->group, b->group), LIKE_UNEQUAL);
    else
        assert_int_equal(group_compare(a->group, b->group), in_place == shared ? LIKE_IDENTICAL : LIKE_SIMILAR);
}

static struct model model_world(void)
{
    struct model world = {.size = PROCESSES, .group = group_strided(PROCESSES, 0, 1)};

    for (int rank = 0; rank < PROCESSES; rank++)
        world.processes[rank] = rank;
    return world;
}

static struct model model_shuffled(const struct model *from, uint64_t *seed)
{
    struct model made = {.size = random_below(seed, 2) ? from->size : random_below(seed, from->size + 1)};
    int ranks[PROCESSES] = {0};

    for (int rank = 0; rank < from->size; rank++) {
        int other = random_below(seed, rank + 1);

        ranks[rank] = ranks[other];
        ranks[other] = rank;
    }
    for (int rank = 0; rank < made.size; rank++)
        made.processes[rank] = from->processes[ranks[rank]];
    assert_int_equal(group_include(from->group, made.size, ranks, &made.group), OK);
    return made;
}

/* Ranges that overlap must be refused; the result is then the world. */
static struct model model_ranged(const struct model *from, uint64_t *seed)
{
    struct model made = {0};
    int ranges[3][3], count = from->size ? random_below(seed, 4) : 0;
    bool repeats = false;

    for (int i = 0; i < count; i++) {
        int first = random_below(seed, from->size), last = random_below(seed, from->size);
        int stride = (1 + random_below(seed, 5)) * (first <= last ? 1 : -1);

        ranges[i][0] = first;
        ranges[i][1] = last;
        ranges[i][2] = stride;
        for (int rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride)
            if (model_rank(&made, from->processes[rank]) == NO_RANK)
                made.processes[made.size++] = from->processes[rank];
            else
                repeats = true;
    }
    assert_int_equal(group_include_ranges(from->group, count, ranges, &made.group), repeats ? ERR_RANK : OK);
    return repeats ? model_world() : made;
}

static struct model model_derived(const struct model *a, const struct model *b, uint64_t *seed)
{
    struct model made = {0};

    switch (random_below(seed, 5)) {
    case 0:
        made = *a;
        model_append(&made, b, a, false);
        made.group = group_union(a->group, b->group);
        return made;
    case 1:
        model_append(&made, a, b, true);
        made.group = group_intersection(a->group, b->group);
        return made;
    case 2:
        model_append(&made, a, b, false);
        made.group = group_difference(a->group, b->group);
        return made;
    case 3:
        return model_shuffled(a, seed);
    default:
        return model_ranged(a, seed);
    }
}

static void operations_agree_with_the_model(void **state)
{
    uint64_t seed = random_seed(7);
    struct model pool[POOL];

    (void)state;
    for (int i = 0; i < POOL; i++)
        pool[i] = model_world();
    for (int round = 0; round < ROUNDS; round++) {
        const struct model *a = &pool[random_below(&seed, POOL)], *b = &pool[random_below(&seed, POOL)];
        struct model made = round % 8 ? model_derived(a, b, &seed) : model_world();
        struct model *replaced = &pool[random_below(&seed, POOL)];

        model_check(&made);
        model_compare(&made, a);
        model_compare(b, &made);
        group_release(replaced->group);
        *replaced = made;
    }
    for (int i = 0; i < POOL; i++)
        group_release(pool[i].group);
    assert_int_equal(group_table.size - group_table.vacant_count, 1);
}

static void bad_ranks_and_ranges_are_refused(void **state)
{
    struct {
        int range[3], error;
    } cases[] = {
        {{0, 4, 0}, ERR_ARG},
        {{4, 0, 1}, ERR_ARG},
        {{0, 4, -1}, ERR_ARG},
        {{-1, 4, 1}, ERR_RANK},
        {{0, 5, 1}, ERR_RANK},
        {{4, -1, -1}, ERR_RANK},
        {{0, INT_MAX, 1}, ERR_RANK},
        {{INT_MAX, INT_MIN, INT_MIN}, ERR_RANK},
        {{0, 5, 2}, OK},
        {{3, 3, INT_MIN}, OK},
        {{1, INT_MAX, INT_MAX}, OK},
    };
    struct group *five = group_strided(5, 10, 3), *made;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(group_include_ranges(five, 1, &cases[i].range, &made), cases[i].error);
        if (!cases[i].error)
            group_release(made);
    }
    assert_int_equal(group_include(five, 2, (int[]){1, 5}, &made), ERR_RANK);
    assert_int_equal(group_include(five, 3, (int[]){1, 2, 1}, &made), ERR_RANK);
    group_release(five);
}

/* A quadratic operation would take minutes here. */
static void large_groups_are_practical(void **state)
{
    enum { SIZE = 1 << 19 };
    int *processes = memory_zeroed(SIZE, sizeof *processes);

    (void)state;
    for (int rank = 0; rank < SIZE; rank++)
        processes[rank] = rank ^ 0x5555;

    struct group *mixed = group_listed(SIZE, processes), *world = group_strided(SIZE, 0, 1);
    struct group *both = group_intersection(world, mixed);

    assert_int_equal(group_compare(world, mixed), LIKE_SIMILAR);
    assert_int_equal(group_compare(world, both), LIKE_IDENTICAL);
    assert_null(both->map.processes);
    group_release(both);
    group_release(world);
    group_release(mixed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operations_agree_with_the_model),
        cmocka_unit_test(bad_ranks_and_ranges_are_refused),
        cmocka_unit_test(large_groups_are_practical),
    };

    group_open();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
