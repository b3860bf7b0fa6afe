/* Making communicators that have a topology. These follow the rules of create.h, and `parent` is an
 * intracommunicator. A grid or a graph that is smaller than it takes its first ranks. */
#pragma once

#include "comm/comm.h"
#include "comm/topology.h"

int arrange_grid(struct comm *parent, const struct grid *grid, bool reorder, struct comm **result);

/* The slice of the parent's grid through this rank, along the dimensions that are kept. */
int arrange_subgrid(struct comm *parent, const int *kept, struct comm **result);

int arrange_graph(struct comm *parent, int size, const int *index, const int *edges, struct comm **result);

/* `own` has the edges whose owner is this rank. It may be replaced, and the caller frees it either way. */
int arrange_distributed(struct comm *parent, struct edges *own, bool weighted, bool reorder, struct comm **result);

/* Takes every rank's edges to their owners. They end in order of peer and then of weight. */
int edges_deliver(struct team *team, struct edges *edges);

/* This rank's place in a grid that is reordered by nodes alone, or NO_RANK. It is not collective. */
int grid_map(struct team *team, const struct grid *grid);
