/* Process topologies. One never changes once made, so duplicates of a communicator share it. */
#pragma once

#include "base/compiler.h"

enum topology_kind { TOPOLOGY_GRID, TOPOLOGY_GRAPH, TOPOLOGY_DISTRIBUTED };

/* What lies beyond the border of a grid. */
enum { NO_NEIGHBOR = -1 };

/* One end's edges, in the order of the blocks of a neighborhood collective. A rank may repeat, or be the own. */
struct neighbors {
    int count;
    int *ranks;
    int *weights; /* NULL unless the topology is weighted */
};

/* Ranks run through the coordinates with the last one changing fastest. There may be no dimension at all. */
struct grid {
    int dimensions;
    int *dims, *periods; /* a period is 0 or 1 */
};

/* As MPI_Graph_create takes it: the edges of rank r end before edges[index[r]]. */
struct graph {
    int *index, *edges;
};

struct topology {
    int references;
    enum topology_kind kind;
    bool weighted;
    /* On a grid both list, for each dimension, the rank one step down and then the rank one step up. What is sent
     * along edge e there arrives along edge e ^ 1, which matters where both lead to the same rank. */
    struct neighbors in, out;
    struct grid grid;   /* of TOPOLOGY_GRID */
    struct graph graph; /* of TOPOLOGY_GRAPH */
};

/* An edge as one of its two ends, the owner, sees it. */
struct edge {
    int owner, peer, weight;
    int inward; /* it leads from the peer to the owner */
};

struct edges {
    int count;
    struct edge *items; /* allocated */
};

/* Each is as `rank` sees it, copies its arguments and has one reference. */
struct topology *topology_of_grid(const struct grid *grid, int rank);
struct topology *topology_of_graph(int size, const int *index, const int *edges, int rank);
struct topology *topology_of_edges(struct edges own, bool weighted);

/* Both take NULL too. */
struct topology *topology_retain(struct topology *topology);
void topology_release(struct topology *topology);
