#include "cmd/mpiexec/pinning.h"

#include "base/error.h"
#include "cmd/mpiexec/values.h"

bool pinning_by_flags(void)
{
    return policy.bind_level != LEVEL_NONE &&
           (policy.bind_list || policy.binds_in_system_order || policy.bind_count || policy.map_count);
}

bool pinning_pick(const char *list, int position, hwloc_cpuset_t set)
{
    int count = 1;

    for (const char *at = list; (at = strchr(at, ':')); at++)
        count++;
    for (position %= count; position; position--)
        list = strchrnul(list, ':') + 1;
    for (int first, last; ranges_next(&list, &first, &last);)
        hwloc_bitmap_set_range(set, (unsigned)first, last);
    hwloc_bitmap_and(set, set, hwloc_topology_get_topology_cpuset(topology));
    return !hwloc_bitmap_iszero(set);
}

/* Adds `count` objects from the one at `start` on, of those that have a part in `within`, going round. */
static void run_add(const struct objects *objects, hwloc_const_cpuset_t within, int64_t start, int count,
                    hwloc_cpuset_t set)
{
    int inside = objects_count_in(objects, within);

    for (int i = 0, position = 0; inside && i < objects->count; i++)
        if (hwloc_bitmap_intersects(objects->sets[i], within) &&
            (position++ + inside - start % inside) % inside < count)
            hwloc_bitmap_or(set, set, objects->sets[i]);
}

/* Ranks go round the domains, which are runs of the mapping's objects. In its domain a rank gets the next run of the
 * binding's objects. */
static int domain_bind(int position, hwloc_cpuset_t set)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);
    enum level bind_level = policy.bind_level >= LEVEL_HOST ? policy.bind_level : policy.map_level;
    int bind_count = MAX(policy.bind_level ? policy.bind_count : policy.map_count, 1), domains = 1;
    int map_count = policy.map_level > LEVEL_HOST ? MAX(policy.map_count, 1) : bind_count;
    const struct objects *mapped, *bound;

    TRY(topology_require(bind_level, "-bind-to", &bound));
    TRY(topology_require(policy.map_level > LEVEL_HOST ? policy.map_level : bind_level, "-map-by", &mapped));
    while ((int64_t)domains * map_count % mapped->count)
        domains++;

    hwloc_cpuset_t domain = hwloc_bitmap_alloc();
    int64_t start = (int64_t)position * map_count % mapped->count;
    run_add(mapped, all, start, map_count, domain);
    if (objects_count_in(bound, domain) > bind_count)
        run_add(bound, domain, (int64_t)(position / domains) * bind_count, bind_count, set);
    else
        run_add(bound, all, objects_first_in(bound, mapped->sets[start]), bind_count, set);
    hwloc_bitmap_free(domain);
    return OK;
}

int pinning_bind(int position, hwloc_cpuset_t set)
{
    hwloc_const_cpuset_t all = hwloc_topology_get_topology_cpuset(topology);

    if (policy.bind_list && policy.bind_list_ranks && position >= policy.bind_list_ranks)
        return OK;
    if (policy.bind_list)
        return pinning_pick(policy.bind_list, position, set)
                   ? OK
                   : FAIL(ERR_ARG,
                          "the list of -bind-to or --cpu-bind gives local rank %d only CPUs that the job may not use "
                          "here. --report-bindings --bind-to none shows those that it may.",
                          position);
    if (!policy.binds_in_system_order)
        return domain_bind(position, set);

    int cpu = hwloc_bitmap_first(all);
    for (position %= hwloc_bitmap_weight(all); position; position--)
        cpu = hwloc_bitmap_next(all, cpu);
    hwloc_bitmap_set(set, (unsigned)cpu);
    return OK;
}
