/* The module that asks hwloc which parts of the machine hold a rank. */
#include "base/compiler.h"
#include "boot/machine.h"

#include <hwloc.h>

#define LEVEL_TYPE(level, name) HWLOC_OBJ_##level,
static const hwloc_obj_type_t types[LEVELS] = {MACHINE_LEVELS(LEVEL_TYPE)};

/* Nothing can be bound on a machine from HWLOC_SYNTHETIC or HWLOC_XMLFILE, so its ranks get equal runs of cores. */
static void binding_imagine(hwloc_topology_t machine, int rank, int size, hwloc_cpuset_t binding)
{
    int depth = hwloc_get_type_or_below_depth(machine, HWLOC_OBJ_CORE);
    int64_t cores = hwloc_get_nbobjs_by_depth(machine, depth), core = rank * cores / size;

    do
        hwloc_bitmap_or(binding, binding, hwloc_get_obj_by_depth(machine, depth, (unsigned)core)->cpuset);
    while (++core < (rank + 1) * cores / size);
}

static int part_find(hwloc_topology_t machine, hwloc_obj_type_t type, hwloc_const_cpuset_t binding)
{
    hwloc_obj_t first = hwloc_get_obj_by_type(machine, type, 0);

    for (hwloc_obj_t part = first; part; part = part->next_cousin)
        if (!hwloc_bitmap_iszero(binding) && hwloc_bitmap_isincluded(binding, part->cpuset))
            return (int)part->logical_index;
    return first ? PART_SEVERAL : PART_ABSENT;
}

__attribute__((visibility("default"))) parts_finder godwit_hwloc;

void godwit_hwloc(const struct binding *bindings, int first, int count, int local_size, int (*parts)[LEVELS])
{
    hwloc_topology_t machine;

    if (hwloc_topology_init(&machine))
        return;
    /* Ranks in different cgroups must number the parts alike. The x86 back end would visit every CPU. */
    hwloc_topology_set_flags(machine, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_components(machine, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(machine))
        count = 0;
    for (int rank = 0; rank < count; rank++) {
        hwloc_cpuset_t binding = hwloc_bitmap_alloc();

        if (hwloc_topology_is_thissystem(machine)) {
            hwloc_bitmap_from_ulongs(binding, COUNT_OF(bindings->cpus), bindings[rank].cpus);
            hwloc_bitmap_and(binding, binding, hwloc_topology_get_topology_cpuset(machine));
        } else {
            binding_imagine(machine, first + rank, local_size, binding);
        }
        for (int level = LEVEL_MACHINE + 1; level < LEVELS; level++)
            parts[rank][level] = part_find(machine, types[level], binding);
        hwloc_bitmap_free(binding);
    }
    hwloc_topology_destroy(machine);
}
