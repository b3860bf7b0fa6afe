/* Graph and distributed graph topologies. */
#include "api/topology.h"
#include "base/memory.h"

#include <limits.h>

int api_topo_test(struct comm *comm, int *status)
{
    static const int kinds[] = {
        [TOPOLOGY_GRID] = MPI_CART, [TOPOLOGY_GRAPH] = MPI_GRAPH, [TOPOLOGY_DISTRIBUTED] = MPI_DIST_GRAPH};

    *status = comm->topology ? kinds[comm->topology->kind] : MPI_UNDEFINED;
    return OK;
}

static int arg_ranks(const int ranks[], int count, int size, const char *name)
{
    TRY(arg_list(ranks, count, name));
    for (int i = 0; i < count; i++)
        if (ranks[i] < 0 || ranks[i] >= size)
            return FAIL(ERR_RANK, "%s[%d] is %d. Pass a rank from 0 to %d.", name, i, ranks[i], size - 1);
    return OK;
}

/* As many as there is room for. */
static int list_give(int to[], int room, const int *from, int count, const char *name)
{
    TRY(arg_list(to, MIN(room, count), name));
    for (int i = 0; i < MIN(room, count); i++)
        to[i] = from[i];
    return OK;
}

static int edges_before(const int index[], int rank)
{
    return rank ? index[rank - 1] : 0;
}

static int arg_graph(const struct comm *comm, int nnodes, const int index[], const int edges[])
{
    TRY(arg_list(index, nnodes, "index"));
    if (nnodes > comm->team.local.size)
        return FAIL(ERR_ARG, "the graph has %d nodes, but %s has %d ranks. Pass a smaller graph.", nnodes,
                    comm_label(comm), comm->team.local.size);
    for (int i = 0; i < nnodes; i++)
        if (index[i] < edges_before(index, i))
            return FAIL(ERR_ARG, "index[%d] falls to %d. Pass the running total of the degrees.", i, index[i]);
    return arg_ranks(edges, edges_before(index, nnodes), nnodes, "edges");
}

int api_graph_create(struct comm *comm, int nnodes, const int indx[], const int edges[], int reorder,
                     struct comm **made)
{
    (void)reorder;
    TRY(arg_intra(comm));
    TRY(arg_graph(comm, nnodes, indx, edges));
    return arrange_graph(comm, nnodes, indx, edges, made);
}

int api_graph_map(struct comm *comm, int nnodes, const int indx[], const int edges[], int *newrank)
{
    TRY(arg_intra(comm));
    TRY(arg_graph(comm, nnodes, indx, edges));
    *newrank = comm->team.rank < nnodes ? comm->team.rank : MPI_UNDEFINED;
    return OK;
}

int api_graphdims_get(struct comm *comm, int *nnodes, int *nedges)
{
    TRY(arg_topology(comm, TOPOLOGY_GRAPH));
    *nnodes = comm->team.local.size;
    *nedges = edges_before(comm->topology->graph.index, comm->team.local.size);
    return OK;
}

int api_graph_get(struct comm *comm, int maxindex, int maxedges, int indx[], int edges[])
{
    TRY(arg_topology(comm, TOPOLOGY_GRAPH));

    const struct graph *graph = &comm->topology->graph;

    TRY(list_give(indx, maxindex, graph->index, comm->team.local.size, "index"));
    return list_give(edges, maxedges, graph->edges, edges_before(graph->index, comm->team.local.size), "edges");
}

static int arg_graph_node(struct comm *comm, int rank, struct neighbors *neighbors)
{
    TRY(arg_topology(comm, TOPOLOGY_GRAPH));
    TRY(group_check_rank(comm->local, rank));

    const struct graph *graph = &comm->topology->graph;
    int first = edges_before(graph->index, rank);

    *neighbors = (struct neighbors){.count = graph->index[rank] - first, .ranks = graph->edges + first};
    return OK;
}

int api_graph_neighbors_count(struct comm *comm, int rank, int *nneighbors)
{
    struct neighbors found;

    TRY(arg_graph_node(comm, rank, &found));
    *nneighbors = found.count;
    return OK;
}

int api_graph_neighbors(struct comm *comm, int rank, int maxneighbors, int neighbors[])
{
    struct neighbors found;

    TRY(arg_graph_node(comm, rank, &found));
    return list_give(neighbors, maxneighbors, found.ranks, found.count, "neighbors");
}

static int arg_weights(const int *weights, int count, const char *name)
{
    if (count > 0 && (!weights || weights == MPI_UNWEIGHTED || weights == MPI_WEIGHTS_EMPTY))
        return FAIL(ERR_ARG, "the %d %s have no array of weights. Pass one, or MPI_UNWEIGHTED throughout.", count,
                    name);
    return OK;
}

/* `weights` is read only if `weighted`. */
static int arg_edges(const struct comm *comm, int count, const int ranks[], const char *name, bool weighted,
                     const int *weights)
{
    TRY(arg_ranks(ranks, count, comm->team.local.size, name));
    if (!weighted)
        return OK;
    TRY(arg_weights(weights, count, name));
    for (int i = 0; i < count; i++)
        if (weights[i] < 0)
            return FAIL(ERR_ARG, "the weight for %s[%d] is %d. Pass 0 or more.", name, i, weights[i]);
    return OK;
}

int api_dist_graph_create_adjacent(struct comm *comm, int indegree, const int sources[], const int *sourceweights,
                                   int outdegree, const int destinations[], const int *destweights, struct info *hints,
                                   int reorder, struct comm **made)
{
    bool weighted = sourceweights != MPI_UNWEIGHTED || destweights != MPI_UNWEIGHTED;

    TRY(arg_intra(comm));
    (void)hints;
    TRY(arg_edges(comm, indegree, sources, "sources", weighted, sourceweights));
    TRY(arg_edges(comm, outdegree, destinations, "destinations", weighted, destweights));

    struct edges own = {.items = memory_resize(NULL, (size_t)indegree + outdegree, sizeof *own.items)};

    for (int i = 0; i < indegree; i++)
        own.items[own.count++] = (struct edge){comm->team.rank, sources[i], weighted ? sourceweights[i] : 1, true};
    for (int i = 0; i < outdegree; i++)
        own.items[own.count++] = (struct edge){comm->team.rank, destinations[i], weighted ? destweights[i] : 1, false};

    int error = arrange_distributed(comm, &own, weighted, reorder != 0, made);

    free(own.items);
    return error;
}

static int arg_degrees(int n, const int degrees[], int *total)
{
    TRY(arg_list(degrees, n, "degrees"));
    *total = 0;
    for (int i = 0; i < n; i++) {
        if (degrees[i] < 0 || degrees[i] > INT_MAX / 2 - *total)
            return FAIL(ERR_ARG, "degrees[%d] is %d. Pass 0 or more, and under 2^30 in all.", i, degrees[i]);
        *total += degrees[i];
    }
    return OK;
}

int api_dist_graph_create(struct comm *comm, int n, const int sources[], const int degrees[], const int destinations[],
                          const int *weights, struct info *hints, int reorder, struct comm **made)
{
    bool weighted = weights != MPI_UNWEIGHTED;
    int total;

    TRY(arg_intra(comm));
    (void)hints;
    TRY(arg_ranks(sources, n, comm->team.local.size, "sources"));
    TRY(arg_degrees(n, degrees, &total));
    TRY(arg_edges(comm, total, destinations, "destinations", weighted, weights));

    struct edges ends = {.items = memory_resize(NULL, 2 * (size_t)total, sizeof *ends.items)};

    for (int i = 0, edge = 0; i < n; i++)
        for (int end = edge + degrees[i]; edge < end; edge++) {
            int weight = weighted ? weights[edge] : 1;

            ends.items[ends.count++] = (struct edge){sources[i], destinations[edge], weight, false};
            ends.items[ends.count++] = (struct edge){destinations[edge], sources[i], weight, true};
        }

    int error = edges_deliver(&comm->team, &ends);

    if (!error)
        error = arrange_distributed(comm, &ends, weighted, reorder != 0, made);
    free(ends.items);
    return error;
}

int api_dist_graph_neighbors_count(struct comm *comm, int *indegree, int *outdegree, int *weighted)
{
    TRY(arg_topology(comm, TOPOLOGY_DISTRIBUTED));
    *indegree = comm->topology->in.count;
    *outdegree = comm->topology->out.count;
    *weighted = comm->topology->weighted;
    return OK;
}

static int neighbors_give(const struct neighbors *side, int room, int ranks[], const char *name, int *weights)
{
    TRY(list_give(ranks, room, side->ranks, side->count, name));
    if (!side->weights || weights == MPI_UNWEIGHTED)
        return OK;
    TRY(arg_weights(weights, MIN(room, side->count), name));
    return list_give(weights, room, side->weights, side->count, "weights");
}

int api_dist_graph_neighbors(struct comm *comm, int maxindegree, int sources[], int *sourceweights, int maxoutdegree,
                             int destinations[], int *destweights)
{
    TRY(arg_topology(comm, TOPOLOGY_DISTRIBUTED));
    TRY(neighbors_give(&comm->topology->in, maxindegree, sources, "sources", sourceweights));
    return neighbors_give(&comm->topology->out, maxoutdegree, destinations, "destinations", destweights);
}
