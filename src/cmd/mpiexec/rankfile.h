/* Open MPI's rankfile, which gives each rank a host and CPUs. */
#pragma once

#include "cmd/mpiexec/topology.h"

struct rankfile_entry {
    const char *host; /* NULL if the line gives a position in the job's list of hosts */
    int position;
    const char *slots; /* NULL if the rank is not bound */
    int line;          /* 0 for a rank that the file leaves out */
};

extern struct rankfile {
    struct rankfile_entry *entries; /* by rank */
    int count;
} rankfile;

/* Reads policy.rankfile. */
int rankfile_read(void);

/* Adds the CPUs of a rank of this host to `set`. */
int rankfile_bind(int rank, hwloc_cpuset_t set);
