/* Every question about groups comes down to "which rank has this process?". A strided group answers by division,
 * and a listed one by bisecting a sorted copy, so no operation costs more than n log n. */
#include "comm/group.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/boot.h"

struct member {
    int process, rank;
};

struct table group_table;

static struct group empty = {
    .object = {.id = GROUP_EMPTY, .references = 1, .handles = 1}, .map.stride = 1, .own_rank = NO_RANK};

void group_open(void)
{
    if (!group_table.size)
        table_add(&group_table, &empty);
}

static struct group *group_new(struct rank_map map)
{
    struct group *group = NEW(struct group);

    group->object = (struct object){.id = table_add(&group_table, group), .references = 1};
    group->map = map;
    group->own_rank = map.processes ? NO_RANK : group_rank(group, job.rank);
    for (int rank = 0; map.processes && rank < map.size; rank++)
        if (map.processes[rank] == job.rank)
            group->own_rank = rank;
    return group;
}

void group_release(struct group *group)
{
    if (--group->object.references)
        return;
    table_remove(&group_table, group->object.id);
    free(group->map.processes);
    free(group->sorted);
    free(group);
}

struct group *group_strided(int size, int first, int stride)
{
    return size ? group_new((struct rank_map){.size = size, .first = first, .stride = stride}) : group_retain(&empty);
}

struct group *group_listed(int size, int *processes)
{
    int first = size ? processes[0] : 0, stride = size > 1 ? processes[1] - first : 1;

    for (int rank = 2; rank < size; rank++)
        if (processes[rank] - processes[rank - 1] != stride)
            return group_new((struct rank_map){.size = size, .processes = memory_resize(processes, size, sizeof(int))});
    free(processes);
    return group_strided(size, first, stride);
}

struct group *group_derived(struct group *group, const struct group *source)
{
    if (group != &empty)
        group->session = source->session;
    return group;
}

static int member_compare(const void *a, const void *b)
{
    return ((const struct member *)a)->process - ((const struct member *)b)->process;
}

int group_rank(struct group *group, int process)
{
    const struct rank_map *map = &group->map;

    if (!map->processes) {
        int distance = process - map->first, rank = distance / map->stride;

        return distance % map->stride == 0 && rank >= 0 && rank < map->size ? rank : NO_RANK;
    }
    if (!group->sorted) {
        group->sorted = memory_resize(NULL, map->size, sizeof *group->sorted);
        for (int rank = 0; rank < map->size; rank++)
            group->sorted[rank] = (struct member){map->processes[rank], rank};
        qsort(group->sorted, map->size, sizeof *group->sorted, member_compare);
    }

    struct member wanted = {.process = process};
    const struct member *found = bsearch(&wanted, group->sorted, map->size, sizeof wanted, member_compare);

    return found ? found->rank : NO_RANK;
}

/* All of `first`, then those of `source` that are inside `sieve`, or outside it. */
static struct group *group_sift(struct group *first, struct group *source, struct group *sieve, bool inside)
{
    int *processes = memory_resize(NULL, (size_t)first->map.size + source->map.size, sizeof *processes);
    int size = 0;

    for (; size < first->map.size; size++)
        processes[size] = rank_map_process(&first->map, size);
    for (int rank = 0; rank < source->map.size; rank++) {
        int process = rank_map_process(&source->map, rank);

        if ((group_rank(sieve, process) != NO_RANK) == inside)
            processes[size++] = process;
    }
    return group_derived(group_listed(size, processes), first == &empty ? source : first);
}

struct group *group_union(struct group *a, struct group *b)
{
    return group_sift(a, b, a, false);
}

struct group *group_intersection(struct group *a, struct group *b)
{
    return group_sift(&empty, a, b, true);
}

struct group *group_difference(struct group *a, struct group *b)
{
    return group_sift(&empty, a, b, false);
}

int group_check_rank(const struct group *group, int64_t rank)
{
    if (rank < 0 || rank >= group->map.size)
        return FAIL(ERR_RANK, "rank %lld is not in a group of %d. Name ranks from 0 to one below its size.",
                    (long long)rank, group->map.size);
    return OK;
}

int group_check_present(const struct group *group)
{
    for (int rank = 0; job.absent_count && rank < group->map.size; rank++)
        if (boot_node(rank_map_process(&group->map, rank)) == NODE_ABSENT)
            return FAIL(ERR_GROUP,
                        "rank %d of the job has exited without opening MPI. Leave it out, or open MPI there.",
                        rank_map_process(&group->map, rank));
    return OK;
}

int group_include(struct group *group, int count, const int ranks[], struct group **result)
{
    for (int i = 0; i < count; i++)
        TRY(group_check_rank(group, ranks[i]));

    bool *taken = memory_zeroed(group->map.size, sizeof *taken);
    int *processes = memory_resize(NULL, count, sizeof *processes);
    int size = 0;

    for (; size < count && !taken[ranks[size]]; size++) {
        taken[ranks[size]] = true;
        processes[size] = rank_map_process(&group->map, ranks[size]);
    }
    free(taken);
    if (size < count) {
        free(processes);
        return FAIL(ERR_RANK, "rank %d is named twice. Name each rank at most once.", ranks[size]);
    }
    *result = group_derived(group_listed(size, processes), group);
    return OK;
}

/* How many ranks a triplet names. Its `last` is only a bound, and need not be a rank. */
static int range_measure(const struct group *group, const int range[3], int64_t *length)
{
    int64_t first = range[0], span = range[1] - first, stride = range[2];

    if (stride == 0 || span * stride < 0)
        return FAIL(ERR_ARG, "a stride of %d does not lead from rank %d to rank %d. Give one that does.", range[2],
                    range[0], range[1]);
    *length = span / stride + 1;
    TRY(group_check_rank(group, first));
    return group_check_rank(group, first + (*length - 1) * stride);
}

int group_include_ranges(struct group *group, int count, int ranges[][3], struct group **result)
{
    /* One more than the group holds is sure to include a repeat, which group_include then reports. */
    int room = group->map.size + 1, size = 0, error = OK;
    int *ranks = memory_resize(NULL, room, sizeof *ranks);

    for (int i = 0; i < count && !error; i++) {
        int64_t length = 0;

        error = range_measure(group, ranges[i], &length);
        for (int step = 0; !error && step < length && size < room; step++)
            ranks[size++] = ranges[i][0] + step * ranges[i][2];
    }
    if (!error)
        error = group_include(group, size, ranks, result);
    free(ranks);
    return error;
}

int group_overlap(struct group *a, struct group *b)
{
    int shared = 0;

    for (int rank = 0; rank < a->map.size; rank++)
        shared += group_rank(b, rank_map_process(&a->map, rank)) != NO_RANK;
    return shared;
}

enum likeness group_compare(struct group *a, struct group *b)
{
    if (a == b)
        return LIKE_IDENTICAL;
    if (a->map.size != b->map.size)
        return LIKE_UNEQUAL;
    for (int rank = 0; rank < a->map.size; rank++)
        if (rank_map_process(&a->map, rank) != rank_map_process(&b->map, rank))
            return group_overlap(a, b) == a->map.size ? LIKE_SIMILAR : LIKE_UNEQUAL;
    return LIKE_IDENTICAL;
}
