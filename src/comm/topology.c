/* A topology's life on one process. How processes agree on one is in arrange.c. */
#include "comm/topology.h"

#include "base/memory.h"
#include "comm/grid.h"

static int *ints_copy(const int *from, int count)
{
    int *copy = memory_resize(NULL, count, sizeof *copy);

    for (int i = 0; i < count; i++)
        copy[i] = from[i];
    return copy;
}

static struct topology *topology_new(enum topology_kind kind, bool weighted, int most_edges)
{
    struct topology *topology = NEW(struct topology);

    *topology = (struct topology){.references = 1, .kind = kind, .weighted = weighted};
    topology->in.ranks = memory_resize(NULL, most_edges, sizeof(int));
    topology->out.ranks = memory_resize(NULL, most_edges, sizeof(int));
    if (weighted) {
        topology->in.weights = memory_resize(NULL, most_edges, sizeof(int));
        topology->out.weights = memory_resize(NULL, most_edges, sizeof(int));
    }
    return topology;
}

static void topology_link(struct topology *topology, int peer)
{
    topology->in.ranks[topology->in.count++] = peer;
    topology->out.ranks[topology->out.count++] = peer;
}

struct topology *topology_of_grid(const struct grid *grid, int rank)
{
    int count = grid->dimensions;
    struct topology *topology = topology_new(TOPOLOGY_GRID, false, 2 * count);

    topology->grid = (struct grid){count, ints_copy(grid->dims, count), ints_copy(grid->periods, count)};
    for (int dimension = 0; dimension < count; dimension++) {
        topology->grid.periods[dimension] = grid->periods[dimension] != 0;
        topology_link(topology, grid_shift(grid, rank, dimension, -1));
        topology_link(topology, grid_shift(grid, rank, dimension, 1));
    }
    return topology;
}

struct topology *topology_of_graph(int size, const int *index, const int *edges, int rank)
{
    int first = rank ? index[rank - 1] : 0;
    struct topology *topology = topology_new(TOPOLOGY_GRAPH, false, index[rank] - first);

    topology->graph = (struct graph){ints_copy(index, size), ints_copy(edges, index[size - 1])};
    for (int edge = first; edge < index[rank]; edge++)
        topology_link(topology, edges[edge]);
    return topology;
}

struct topology *topology_of_edges(struct edges own, bool weighted)
{
    struct topology *topology = topology_new(TOPOLOGY_DISTRIBUTED, weighted, own.count);

    for (int i = 0; i < own.count; i++) {
        struct neighbors *side = own.items[i].inward ? &topology->in : &topology->out;

        if (weighted)
            side->weights[side->count] = own.items[i].weight;
        side->ranks[side->count++] = own.items[i].peer;
    }
    return topology;
}

struct topology *topology_retain(struct topology *topology)
{
    if (topology)
        topology->references++;
    return topology;
}

void topology_release(struct topology *topology)
{
    if (!topology || --topology->references)
        return;
    free(topology->in.ranks);
    free(topology->in.weights);
    free(topology->out.ranks);
    free(topology->out.weights);
    free(topology->grid.dims);
    free(topology->grid.periods);
    free(topology->graph.index);
    free(topology->graph.edges);
    free(topology);
}
