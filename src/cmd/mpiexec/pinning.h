/* The bindings of Hydra. Each is a ring of sets, and a rank gets the one at its local rank. */
#pragma once

#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/topology.h"

/* Whether flags ask for one. */
bool pinning_by_flags(void);

/* Adds the CPUs of the host's rank at `position` to `set`. */
int pinning_bind(int position, hwloc_cpuset_t set);

/* Adds the system's CPUs of the entry at `position` of a list like policy.bind_list, as far as the job may use them.
 * False if it may use none. */
bool pinning_pick(const char *list, int position, hwloc_cpuset_t set);
