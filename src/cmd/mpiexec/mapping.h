/* Mapping, ranking and binding within one host, as Open MPI 5 does them. */
#pragma once

#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/topology.h"

/* What dealing the ranks over the hosts needs to know of each. */
struct shape {
    int objects; /* of the level that ranks are mapped to */
    int fits;    /* how many ranks get CPUs of their own */
    int slots;   /* if no list gives them */
};

/* With no mapping given, ranks are spread over what they are bound to. */
enum level mapping_level(void);

/* This host's. It loads the topology. */
int mapping_measure(struct shape *shape);

/* Whether the policy asks for such a binding. */
bool mapping_binds(void);

/* Adds the CPUs of each of the host's `count` ranks, which are in rank order, to its set. */
int mapping_bind(struct place *const places[], int count, hwloc_cpuset_t sets[]);
