/* Which program each rank runs, and where. */
#pragma once

#include "cmd/mpiexec/options.h"

#include <sched.h>

enum { NO_NODE = -1, NO_RANK = -1 };

struct place {
    const struct program *program;
    int node, local_rank;
    cpu_set_t *cpus; /* NULL if the rank is not bound */
    size_t cpus_bytes;
};

struct placement {
    /* The same on all hosts. Nodes are numbered in the order of their first ranks. */
    char **names; /* by node; ends with NULL */
    int node_count, universe_size;
    int root_node; /* the one whose ranks mpiexec starts itself, or NO_NODE */
    char *mapping; /* as PMI_process_mapping */

    int own_node; /* NO_NODE for an mpiexec that has no rank beside it */
    const char *own_name;

    /* From placement_fill. */
    struct place *places; /* by rank */
    int *own_ranks;       /* by local rank */
    int ranks, own_count;
};

extern struct placement placement;

void placement_add_node(char *name, int *node);

/* Derives the rest of `placement` from its mapping and the programs. */
int placement_fill(void);
