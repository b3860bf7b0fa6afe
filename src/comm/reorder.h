/* Choosing which rank holds which vertex of a topology, so that heavy edges stay inside a node, and then inside a NUMA
 * domain. Nothing here communicates, and every rank that is given the same facts makes the same choice.
 *
 * `holders` has the rank of each vertex: it comes in as the given order, and changes only if that cuts less weight
 * between nodes, or as much between nodes and less between NUMA domains. */
#pragma once

#include "comm/topology.h"

/* Where a rank runs. */
struct site {
    int node, numa;
};

void reorder_grid(const struct grid *grid, const struct site *sites, int *holders);

/* Vertices that are to stay together. A cluster is known by its lowest vertex. */
struct clusters {
    int limit;         /* on a cluster's size */
    const int *scopes; /* by vertex: none leaves its scope */
    int *of;           /* by vertex */
    int *sizes;        /* by cluster */
};

/* The cluster to which one has most weight. Both are 0 if there is none. */
struct wish {
    int64_t weight, partner;
};

/* How the choice learns of a graph that it never holds. Each returns OK or an error class. */
struct survey {
    /* By cluster: wish_choose of the edges that clusters_may_join gives it. */
    int (*wishes)(struct survey *survey, const struct clusters *clusters, struct wish *wishes);
    /* The sum of edges_cut over all vertices. */
    int (*cut)(struct survey *survey, const int *domains, int64_t *weight);
};

int reorder_graph(struct survey *survey, int size, const struct site *sites, int *holders);

/* Whether the edge is between two clusters that may become one. `between` is the same edge between the clusters. */
bool clusters_may_join(const struct clusters *clusters, struct edge edge, struct edge *between);

/* The edges are those of one cluster, in order of peer. */
struct wish wish_choose(struct edges border);

/* The weight of the outward edges whose ends are in different domains, which are given by vertex. */
int64_t edges_cut(struct edges edges, const int *domains);
