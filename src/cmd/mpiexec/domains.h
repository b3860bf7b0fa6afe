/* Binding by the variables of Intel MPI and of MVAPICH. Each program may have its own values. */
#pragma once

#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/topology.h"

/* Whether any program has such a variable. */
bool domains_are_asked_for(void);

/* Takes the CPUs of I_MPI_PIN_PROCESSOR_EXCLUDE_LIST out of the topology. */
int domains_exclude(void);

/* Replaces the sets of those of the host's `count` ranks for which the variables decide. An empty set is no binding. */
int domains_bind(struct place *const places[], int count, hwloc_cpuset_t sets[]);
