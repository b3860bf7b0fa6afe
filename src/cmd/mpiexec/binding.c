/* Binding, always inside the affinity that this process inherited. A rankfile or a list decides first, then Hydra's
 * flags (pinning), then Open MPI's (mapping), and then variables (domains).
 *
 * By default the cores are divided into one share a rank, along the lines of the topology. Shares are disjoint, so
 * ranks never compete. They cover all cores, so a rank's threads can use them, and the kernel can keep two small jobs
 * apart. With more ranks than cores nothing is bound, since the kernel then balances better than a fixed plan.
 *
 * Loading the topology is a large part of a short job's time, so it is skipped when it cannot matter: when nothing
 * is bound, and when a flat machine has a rank for every CPU. */
#include "cmd/mpiexec/binding.h"

#include "base/error.h"
#include "cmd/mpiexec/domains.h"
#include "cmd/mpiexec/mapping.h"
#include "cmd/mpiexec/pinning.h"
#include "cmd/mpiexec/rankfile.h"

#include <errno.h>
#include <hwloc/glibc-sched.h>
#include <limits.h>

static cpu_set_t usable[CPU_LIMIT / CPU_SETSIZE];

/* The ranks that divide this machine, in rank order, and the CPUs of each. An empty set is no binding. */
static struct place **sharers;
static hwloc_cpuset_t *sets;
static int sharer_count;

/* Forked nodes are one machine, so there every agent may divide it among all the ranks. All come to the same result. */
static void sharers_list(bool has_all_forks)
{
    bool takes_all = has_all_forks && options.launcher == LAUNCHER_FORK && !options.only_maps;

    sharer_count = takes_all ? placement.ranks : placement.own_count;
    sharers = memory_resize(sharers, (size_t)sharer_count, sizeof(struct place *));
    for (int i = 0; i < sharer_count; i++)
        sharers[i] = &placement.places[takes_all ? i : placement.own_ranks[i]];
}

/* Every CPU is a whole core, and no CPU is far from another. */
static bool machine_is_flat(void)
{
    char line[FILE_LINE_LIMIT];

    return !strcmp(file_line("/sys/devices/system/cpu/smt", "active", "", line), "0") &&
           !strcmp(file_line("/sys/devices/system/node", "online", "", line), "0");
}

static void place_allocate(struct place *place, int last_cpu)
{
    place->cpus_bytes = CPU_ALLOC_SIZE((size_t)last_cpu + 1);
    place->cpus = memory_zeroed(1, place->cpus_bytes);
}

static void cpus_deal(void)
{
    for (int cpu = 0, sharer = 0; sharer < sharer_count; cpu++)
        if (CPU_ISSET_S(cpu, sizeof usable, usable)) {
            struct place *place = sharers[sharer++];

            place_allocate(place, cpu);
            CPU_SET_S(cpu, place->cpus_bytes, place->cpus);
        }
}

/* hwloc_distrib weighs by hardware threads, so it would give two ranks to one core where cores differ in those.
 * It therefore works on a copy with one thread a core, and each share then grows to whole cores. */
static int shares_divide(void)
{
    const struct objects *cores = topology_objects(LEVEL_CORE);
    hwloc_topology_t thinned;

    if (sharer_count > cores->count)
        return OK;

    hwloc_cpuset_t firsts = hwloc_bitmap_alloc();
    for (int i = 0; i < cores->count; i++)
        hwloc_bitmap_set(firsts, (unsigned)hwloc_bitmap_first(cores->sets[i]));
    bool failed = hwloc_topology_dup(&thinned, topology) || hwloc_topology_restrict(thinned, firsts, 0);
    hwloc_bitmap_free(firsts);
    if (failed)
        return FAIL(ERR_OTHER, "hwloc cannot divide the cores: %s. Use --bind-to none.", strerror(errno));

    hwloc_obj_t root = hwloc_get_root_obj(thinned);
    hwloc_cpuset_t *shares = memory_zeroed((size_t)sharer_count, sizeof(hwloc_cpuset_t));
    hwloc_distrib(thinned, &root, 1, shares, (unsigned)sharer_count, INT_MAX, 0);
    hwloc_topology_destroy(thinned);
    for (int sharer = 0; sharer < sharer_count; sharer++) {
        for (int i = 0; i < cores->count; i++)
            if (hwloc_bitmap_intersects(cores->sets[i], shares[sharer]))
                hwloc_bitmap_or(sets[sharer], sets[sharer], cores->sets[i]);
        hwloc_bitmap_free(shares[sharer]);
    }
    free(shares);
    return OK;
}

static bool binds_each_alone(void)
{
    return (policy.rankfile && policy.bind_level != LEVEL_NONE) || policy.is_ordered || pinning_by_flags();
}

static bool binds_shares(void)
{
    return !binds_each_alone() && !mapping_binds() &&
           (policy.bind_level == LEVEL_SHARE || (!policy.bind_level && !policy.cpu_list));
}

static int sets_choose(bool by_variables)
{
    if (by_variables)
        TRY(domains_exclude());
    if (binds_shares())
        TRY(shares_divide());
    if (by_variables)
        return domains_bind(sharers, sharer_count, sets);
    if (!binds_each_alone())
        return mapping_binds() ? mapping_bind(sharers, sharer_count, sets) : OK;
    for (int i = 0; i < sharer_count; i++)
        if (policy.rankfile)
            TRY(rankfile_bind(placement.own_ranks[i], sets[i]));
        else if (policy.is_ordered)
            hwloc_bitmap_copy(sets[i], topology_cpus()->sets[ranges_at(policy.cpu_list, i)]);
        else
            TRY(pinning_bind(i, sets[i]));
    return OK;
}

static void place_bind(struct place *place, hwloc_const_cpuset_t set)
{
    bool is_bound = !hwloc_bitmap_iszero(set) || topology_is_narrowed();
    bool names_host = placement.node_count > 1 || options.shows_map;
    char *list;

    if (hwloc_bitmap_iszero(set))
        set = hwloc_topology_get_topology_cpuset(topology);
    /* A topology from HWLOC_SYNTHETIC or HWLOC_XMLFILE may describe another machine. */
    if (is_bound && hwloc_topology_is_thissystem(topology)) {
        place_allocate(place, hwloc_bitmap_last(set));
        hwloc_cpuset_to_glibc_sched_affinity(topology, set, place->cpus, place->cpus_bytes);
    }
    if (!options.report_bindings || hwloc_bitmap_list_asprintf(&list, set) < 0)
        return;
    error_report("rank %d is %s CPUs %s%s%s", (int)(place - placement.places),
                 is_bound ? "bound to" : "not bound, and may use", list, names_host ? " of " : "",
                 names_host ? placement.own_name : "");
    free(list);
}

static int ranks_bind(bool by_variables)
{
    TRY(topology_load());
    /* Lists speak of each node's own CPUs, and so does a mapping for a machine that hwloc has made up. */
    sharers_list(!by_variables && !binds_each_alone() && (binds_shares() || hwloc_topology_is_thissystem(topology)));
    sets = memory_zeroed((size_t)sharer_count, sizeof(hwloc_cpuset_t));
    for (int i = 0; i < sharer_count; i++)
        sets[i] = hwloc_bitmap_alloc();

    int failure = sets_choose(by_variables);
    for (int i = 0; i < sharer_count; i++) {
        if (!failure && sharers[i]->node == placement.own_node)
            place_bind(sharers[i], sets[i]);
        hwloc_bitmap_free(sets[i]);
    }
    free(sets);
    return failure;
}

int binding_cpu_count(void)
{
    return sched_getaffinity(0, sizeof usable, usable) ? 1 : CPU_COUNT_S(sizeof usable, usable);
}

int binding_make(void)
{
    if (!placement.own_count)
        return OK;

    bool by_variables = domains_are_asked_for();
    if (by_variables || options.report_bindings || policy.cpu_list || binds_each_alone() || mapping_binds())
        return ranks_bind(by_variables);

    int cpus = binding_cpu_count();
    sharers_list(true);
    if (!binds_shares() || sharer_count == 1 || sharer_count > cpus)
        return OK;
    if (sharer_count < cpus || !machine_is_flat())
        return ranks_bind(false);
    cpus_deal();
    return OK;
}
