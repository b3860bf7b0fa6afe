/* Three steps, for each program in turn:
 *
 *   Mapping deals processes onto the objects of one level, or onto the host as a whole.
 *   Binding has each process take a free CPU of its object, or PE of them. It gets those, or the object of the binding
 *   level that holds the one.
 *   Ranking puts the processes in order.
 *
 * With two packages of four cores, --map-by package --bind-to core gives five processes the cores 0 4 1 5 2. Ranking by
 * slot leaves that order, and ranking by fill, the default, makes it 0 1 2 4 5. */
#include "cmd/mpiexec/mapping.h"

#include "base/error.h"

struct process {
    hwloc_cpuset_t set;
    int keys[3]; /* that ranking sorts by */
};

static hwloc_cpuset_t unclaimed, scratch;

static int cpus_each(void)
{
    return MAX(policy.cpus_each, 1);
}

static enum level bind_level(void)
{
    if (policy.cpus_each)
        return policy.cpus_each == 1 && policy.bind_level >= LEVEL_HOST ? policy.bind_level
               : policy.counts_threads                                  ? LEVEL_HWTHREAD
                                                                        : LEVEL_CORE;
    return policy.bind_level ? policy.bind_level : policy.map_level;
}

enum level mapping_level(void)
{
    return policy.map_level ? policy.map_level : policy.cpus_each ? LEVEL_HOST : MAX(policy.bind_level, LEVEL_HOST);
}

bool mapping_binds(void)
{
    /* Open MPI binds every rank to all of a bare --cpu-set. */
    if (policy.cpu_list && !policy.map_level && !policy.cpus_each && policy.bind_level >= LEVEL_CORE)
        return false;
    return policy.bind_level != LEVEL_NONE && (policy.cpus_each || policy.bind_level >= LEVEL_HOST ||
                                               (!policy.bind_level && policy.map_level > LEVEL_HOST));
}

static int fits_count(const struct objects *objects)
{
    int fits = 0;

    for (int i = 0; i < objects->count; i++)
        fits += objects_count_in(topology_cpus(), objects->sets[i]) / cpus_each();
    return fits;
}

int mapping_measure(struct shape *shape)
{
    const struct objects *objects;

    TRY(topology_load());
    TRY(topology_require(mapping_level(), "--map-by", &objects));
    int fits = fits_count(objects);
    *shape = (struct shape){objects->count, fits ? fits : MAX(topology_cpus()->count / cpus_each(), 1),
                            topology_objects(policy.slot_level)->count};
    return OK;
}

static bool has_room(hwloc_const_cpuset_t object)
{
    hwloc_bitmap_and(scratch, object, unclaimed);
    return objects_count_in(topology_cpus(), scratch) >= cpus_each();
}

/* The first object from `start` on, going round, that has room for a process; or -1. */
static int room_find(const struct objects *objects, int start)
{
    for (int i = 0; i < objects->count; i++)
        if (has_room(objects->sets[(start + i) % objects->count]))
            return (start + i) % objects->count;
    return -1;
}

/* Takes a process's CPUs from an object. When none is left, all are free again. */
static int cpus_claim(hwloc_const_cpuset_t object, hwloc_cpuset_t claimed)
{
    const struct objects *cpus = topology_cpus();

    for (int left = MIN(cpus_each(), objects_count_in(cpus, object)); left; left--) {
        if (!hwloc_bitmap_intersects(object, unclaimed)) {
            if (policy.forbids_overload)
                return FAIL(ERR_ARG, "there are too few CPUs here for --bind-to :NO-OVERLOAD. Ask for fewer ranks.");
            hwloc_bitmap_andnot(scratch, object, claimed);
            hwloc_bitmap_or(unclaimed, unclaimed, scratch);
        }
        hwloc_bitmap_and(scratch, object, unclaimed);

        hwloc_const_cpuset_t cpu = cpus->sets[objects_first_in(cpus, scratch)];
        hwloc_bitmap_or(claimed, claimed, cpu);
        hwloc_bitmap_andnot(unclaimed, unclaimed, cpu);
    }
    return OK;
}

static int process_bind(struct process *process, hwloc_const_cpuset_t object, const struct objects *targets)
{
    const struct objects *packages = topology_objects(LEVEL_PACKAGE);
    bool is_on_host = object == topology_objects(LEVEL_HOST)->sets[0];
    /* A process with several CPUs straddles packages only when none has room for it. */
    int package = is_on_host && cpus_each() > 1 ? room_find(packages, 0) : -1;

    TRY(cpus_claim(package < 0 ? object : packages->sets[package], process->set));
    int target = cpus_each() > 1 ? -1 : objects_first_in(targets, process->set);
    if (target >= 0)
        hwloc_bitmap_copy(process->set, targets->sets[target]);
    return OK;
}

static int process_compare(const void *first, const void *second)
{
    const int *a = ((const struct process *)first)->keys, *b = ((const struct process *)second)->keys;

    return a[0] != b[0] ? a[0] - b[0] : a[1] != b[1] ? a[1] - b[1] : a[2] - b[2];
}

/* The processes come in the order of mapping, with their objects as their second keys. */
static void processes_rank(struct process processes[], int count)
{
    const struct objects *rounds = topology_objects(policy.rank_level);
    bool goes_round = policy.rank_by == RANK_BY_SPAN || policy.rank_by == RANK_BY_OBJECT;
    int *turns = memory_zeroed((size_t)topology_objects(LEVEL_HWTHREAD)->count, sizeof *turns);

    for (int i = 0; i < count; i++) {
        int *keys = processes[i].keys, round = objects_first_in(rounds, processes[i].set);

        if (round >= 0)
            keys[1] = round;
        /* A process that covers several of the objects leaves nothing to go round. */
        if (goes_round && (round < 0 || hwloc_bitmap_isincluded(processes[i].set, rounds->sets[round])))
            keys[0] = turns[keys[1]]++;
    }
    free(turns);
    if (policy.rank_by != RANK_BY_SLOT && policy.rank_by != RANK_BY_NODE)
        qsort(processes, (size_t)count, sizeof *processes, process_compare);
}

/* `before` ranks of earlier programs are on this host. */
static int program_map(struct process processes[], int count, int before, const struct objects *objects,
                       const struct objects *targets)
{
    for (int i = 0, turn = 0; i < count; i++) {
        int object = policy.per_object ? (before + i) / policy.per_object % objects->count : room_find(objects, turn);

        if (object < 0 && !policy.forbids_overload) {
            hwloc_bitmap_copy(unclaimed, hwloc_topology_get_topology_cpuset(topology));
            object = room_find(objects, turn);
        }
        if (object < 0)
            object = turn;
        turn = (object + 1) % objects->count;
        processes[i].keys[1] = object;
        processes[i].keys[2] = i;
        TRY(process_bind(&processes[i], objects->sets[object], targets));
    }
    processes_rank(processes, count);
    return OK;
}

int mapping_bind(struct place *const places[], int count, hwloc_cpuset_t sets[])
{
    const struct objects *objects, *targets;
    bool is_implied = !policy.bind_level && !policy.cpus_each;
    int failure = OK;

    if ((is_implied && count > topology_cpus()->count) ||
        (policy.binds_if_supported && !topology_objects(bind_level())->count))
        return OK;
    TRY(topology_require(bind_level(), policy.bind_level ? "--bind-to" : "--map-by", &targets));
    TRY(topology_require(mapping_level(), "--map-by", &objects));
    if (!fits_count(objects) && mapping_level() > LEVEL_HOST) {
        error_report("no %s of %s has the %d CPUs of PE=%d, so ranks get them from the whole host.",
                     level_name(mapping_level()), placement.own_name, cpus_each(), cpus_each());
        objects = topology_objects(LEVEL_HOST);
    }

    struct process *processes = memory_zeroed((size_t)count, sizeof *processes);
    unclaimed = hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
    scratch = hwloc_bitmap_alloc();
    for (int i = 0; i < count; i++)
        processes[i].set = sets[i];
    for (int first = 0, end = 0; !failure && first < count; first = end) {
        while (end < count && places[end]->program == places[first]->program)
            end++;
        failure = program_map(processes + first, end - first, first, objects, targets);
    }
    for (int i = 0; i < count; i++)
        sets[i] = processes[i].set;
    free(processes);
    hwloc_bitmap_free(unclaimed);
    hwloc_bitmap_free(scratch);
    return failure;
}
