/* This host's objects, as far as this process may use them. */
#pragma once

#include "cmd/mpiexec/policy.h"

#include <hwloc.h>

extern hwloc_topology_t topology;

/* Loads it once, and cuts it down to the inherited affinity and to --cpu-set. It changes the environment. */
int topology_load(void);

/* Leaves only those CPUs. Ranks that are not bound otherwise are then bound to all that is left. */
int topology_narrow(hwloc_const_cpuset_t cpus);
bool topology_is_narrowed(void);

/* The CPUs of each object of a level, in hwloc's logical order. */
struct objects {
    hwloc_const_cpuset_t *sets;
    int count;
};

const struct objects *topology_objects(enum level level);

/* The same, but fails if there are none, and then blames the `source`. */
int topology_require(enum level level, const char *source, const struct objects **objects);

/* Cores, or hardware threads if the policy counts those. */
const struct objects *topology_cpus(void);

/* How many of the objects have a part in `set`, and the position of the first that has, or -1. */
int objects_count_in(const struct objects *objects, hwloc_const_cpuset_t set);
int objects_first_in(const struct objects *objects, hwloc_const_cpuset_t set);

/* Adds to `set` the objects at the positions in `ranges`, counting only those that have a part in `within`. False if
 * there are too few. */
bool objects_pick(const struct objects *objects, hwloc_const_cpuset_t within, const char *ranges, hwloc_cpuset_t set);
