/* Every host that a job names, whether or not it gets a rank. All names of this machine are one candidate. */
#pragma once

#include "cmd/mpiexec/mapping.h"

enum { THIS_MACHINE = 0 };

extern struct candidate {
    char *name;
    int node;           /* NO_NODE until it has a rank */
    int target;         /* its position in the last deal that had it */
    struct shape shape; /* zero until a mapping needs it */
} * candidates;

/* Adds THIS_MACHINE. */
void candidates_open(void);

/* Finds a name's position in `candidates`, which moves when a new one is added. */
int candidate_find(const char *name, int *candidate);
