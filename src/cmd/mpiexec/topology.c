#include "cmd/mpiexec/topology.h"

#include "base/error.h"
#include "base/memory.h"
#include "cmd/mpiexec/values.h"

#include <errno.h>

hwloc_topology_t topology;
static struct objects levels[LEVEL_COUNT];
static bool is_narrowed;

static void levels_list(void)
{
    static const hwloc_obj_type_t types[] = {
        [LEVEL_HOST] = HWLOC_OBJ_MACHINE, [LEVEL_PACKAGE] = HWLOC_OBJ_PACKAGE, [LEVEL_NUMA] = HWLOC_OBJ_NUMANODE,
        [LEVEL_L3] = HWLOC_OBJ_L3CACHE,   [LEVEL_L2] = HWLOC_OBJ_L2CACHE,      [LEVEL_L1] = HWLOC_OBJ_L1CACHE,
        [LEVEL_CORE] = HWLOC_OBJ_CORE,    [LEVEL_HWTHREAD] = HWLOC_OBJ_PU,
    };
    hwloc_cpuset_t covered = hwloc_bitmap_alloc();

    for (enum level level = LEVEL_HOST; level < LEVEL_COUNT; level++) {
        struct objects *objects = &levels[level];
        int depth = level == LEVEL_CORE ? hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE)
                                        : hwloc_get_type_depth(topology, types[level]);

        objects->count = 0;
        objects->sets =
            memory_resize(objects->sets, hwloc_get_nbobjs_by_depth(topology, depth) + 1, sizeof(hwloc_cpuset_t));
        hwloc_bitmap_zero(covered);
        /* High-bandwidth and CXL memory are further NUMA nodes of the same CPUs. */
        for (hwloc_obj_t object = NULL; (object = hwloc_get_next_obj_by_depth(topology, depth, object));)
            if (!hwloc_bitmap_isincluded(object->cpuset, covered)) {
                objects->sets[objects->count++] = object->cpuset;
                hwloc_bitmap_or(covered, covered, object->cpuset);
            }
    }
    hwloc_bitmap_free(covered);
}

static int topology_restrict(hwloc_const_cpuset_t cpus)
{
    if (hwloc_topology_restrict(topology, cpus, HWLOC_RESTRICT_FLAG_REMOVE_CPULESS))
        return FAIL(ERR_OTHER, "hwloc cannot read this machine's topology: %s. Use -n and --bind-to none.",
                    strerror(errno));
    levels_list();
    return OK;
}

int topology_narrow(hwloc_const_cpuset_t cpus)
{
    is_narrowed = true;
    return topology_restrict(cpus);
}

bool topology_is_narrowed(void)
{
    return is_narrowed;
}

static int cpu_list_apply(hwloc_cpuset_t listed)
{
    hwloc_bitmap_zero(listed);
    if (!objects_pick(topology_cpus(), hwloc_topology_get_topology_cpuset(topology), policy.cpu_list, listed))
        return FAIL(ERR_ARG, "--cpu-set or PE-LIST names %s %d, but the job may use only %d here, counted from 0.",
                    policy.counts_threads ? "hardware thread" : "core", ranges_highest(policy.cpu_list),
                    topology_cpus()->count);
    return policy.is_ordered ? OK : topology_narrow(listed);
}

int topology_load(void)
{
    if (topology)
        return OK;
    /* Plug-ins serve devices and load slowly, and the x86 back end would visit every CPU to run CPUID. */
    setenv("HWLOC_PLUGINS_PATH", "", true);
    if (hwloc_topology_init(&topology))
        return FAIL(ERR_OTHER, "hwloc cannot start: %s. Use -n and --bind-to none.", strerror(errno));
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");

    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    int failure = hwloc_topology_load(topology) || hwloc_get_cpubind(topology, cpus, HWLOC_CPUBIND_THREAD)
                      ? FAIL(ERR_OTHER, "hwloc cannot load a topology: %s. Use -n and --bind-to none.", strerror(errno))
                      : topology_restrict(cpus);
    if (!failure && policy.cpu_list)
        failure = cpu_list_apply(cpus);
    hwloc_bitmap_free(cpus);
    return failure;
}

const struct objects *topology_objects(enum level level)
{
    return &levels[level];
}

int topology_require(enum level level, const char *source, const struct objects **objects)
{
    *objects = &levels[level];
    return levels[level].count
               ? OK
               : FAIL(ERR_ARG, "hwloc finds no %s on this machine. Choose another %s.", level_name(level), source);
}

const struct objects *topology_cpus(void)
{
    return &levels[policy.counts_threads ? LEVEL_HWTHREAD : LEVEL_CORE];
}

int objects_count_in(const struct objects *objects, hwloc_const_cpuset_t set)
{
    int count = 0;

    for (int i = 0; i < objects->count; i++)
        count += hwloc_bitmap_intersects(objects->sets[i], set);
    return count;
}

int objects_first_in(const struct objects *objects, hwloc_const_cpuset_t set)
{
    for (int i = 0; i < objects->count; i++)
        if (hwloc_bitmap_intersects(objects->sets[i], set))
            return i;
    return -1;
}

bool objects_pick(const struct objects *objects, hwloc_const_cpuset_t within, const char *ranges, hwloc_cpuset_t set)
{
    int position = 0;

    for (int i = 0; i < objects->count; i++)
        if (hwloc_bitmap_intersects(objects->sets[i], within) && ranges_hold(ranges, position++))
            hwloc_bitmap_or(set, set, objects->sets[i]);
    return ranges_highest(ranges) < position;
}
