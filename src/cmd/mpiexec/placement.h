/* Which program each rank runs, and where. */
#pragma once

#include "cmd/mpiexec/options.h"

#include <sched.h>

struct place {
    const struct program *program;
    cpu_set_t *cpus; /* NULL if the rank is not bound */
    size_t cpus_bytes;
};

struct placement {
    struct place *places; /* by rank */
    int ranks, universe_size;
    char mapping[32]; /* as PMI_process_mapping */
};

extern struct placement placement;

/* Fills `placement` from `options`, and prints the bindings if asked to. It changes the environment. */
int placement_make(void);
