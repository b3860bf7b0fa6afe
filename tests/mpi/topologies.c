/* Grids, graphs and distributed graphs: making them, every query, and what is refused.
 *
 * run: 1
 * run: 2
 * run: 7
 * abis: all */
#include "../random.h"
#include "check.h"

#include <limits.h>

enum { MOST_EDGES = 64 };

static int kind_of(MPI_Comm comm)
{
    int kind;

    MPI_Topo_test(comm, &kind);
    return kind;
}

static void expect_ints(const int *got, const int *wanted, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(got[i], wanted[i]);
}

/* Replaces a communicator with the duplicate of a duplicate, which must keep its topology alive. */
static void inherit(MPI_Comm *comm)
{
    MPI_Request request;
    MPI_Comm middle;

    MPI_Comm_dup(*comm, &middle);
    MPI_Comm_free(comm);
    MPI_Comm_idup(middle, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&middle);
}

static void dimensions(void)
{
    int dims[3] = {0, 3, 0};

    MPI_Dims_create(216, 3, dims);
    expect_ints(dims, (int[]){9, 3, 8}, 3);
    MPI_Dims_create(216, 3, dims);
    MPI_Dims_create(1, 0, NULL);
    MPI_Dims_create(5040, 3, memset(dims, 0, sizeof dims));
    expect_ints(dims, (int[]){21, 16, 15}, 3);
    errors_return(true);
    CHECK_CLASS(MPI_Dims_create(432, 3, dims), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(7, 2, (int[]){0, 3}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(6, 2, (int[]){0, -3}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(0, 1, (int[]){0}), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Dims_create(2, 0, NULL), MPI_ERR_DIMS);
    errors_return(false);
}

static void slices(MPI_Comm grid, int rows, int columns)
{
    int dims[2], periods[2], coords[2], number;
    MPI_Comm slice;

    MPI_Cart_sub(grid, (int[]){1, 1, 0}, &slice);
    MPI_Cart_get(slice, 2, dims, periods, coords);
    expect_ints(dims, (int[]){rows, 1}, 2);
    expect_ints(periods, (int[]){0, 1}, 2);
    expect_ints(coords, (int[]){rank / columns, 0}, 2);
    MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_MIN, slice);
    CHECK_EQUAL(number, rank % columns);
    MPI_Comm_free(&slice);

    MPI_Cart_sub(grid, (int[]){0, 0, 0}, &slice);
    MPI_Cartdim_get(slice, &number);
    CHECK_EQUAL(number, 0);
    MPI_Comm_size(slice, &number);
    CHECK_EQUAL(number, 1);
    MPI_Comm_free(&slice);
}

static void grids(void)
{
    int columns = size > 1 ? 2 : 1, rows = size / columns, row = rank / columns, column = rank % columns;
    int shape[] = {rows, 1, columns}, dims[3], periods[3], coords[3], number, from, to;
    MPI_Comm grid, split;

    MPI_Cart_map(WORLD, 3, shape, (int[]){0, 1, 1}, &number);
    CHECK_EQUAL(number == MPI_UNDEFINED, row == rows);
    MPI_Cart_create(WORLD, 3, shape, (int[]){0, 1, -5}, false, &grid);
    CHECK_EQUAL(grid == MPI_COMM_NULL, row == rows);
    if (grid == MPI_COMM_NULL)
        return;
    inherit(&grid);
    CHECK_EQUAL(kind_of(grid), MPI_CART);
    MPI_Cart_get(grid, 3, dims, periods, coords);
    expect_ints(dims, shape, 3);
    expect_ints(periods, (int[]){0, 1, 1}, 3);
    expect_ints(coords, (int[]){row, 0, column}, 3);
    MPI_Cart_coords(grid, rows * columns - 1, 3, coords);
    expect_ints(coords, (int[]){rows - 1, 0, columns - 1}, 3);
    MPI_Cart_rank(grid, (int[]){row, INT_MIN, column - 6}, &number);
    CHECK_EQUAL(number, rank);
    MPI_Cart_shift(grid, 0, 1, &from, &to);
    CHECK_EQUAL(from, row ? rank - columns : MPI_PROC_NULL);
    CHECK_EQUAL(to, row + 1 < rows ? rank + columns : MPI_PROC_NULL);
    MPI_Cart_shift(grid, 1, INT_MIN, &from, &to);
    CHECK(from == rank && to == rank);
    MPI_Cart_shift(grid, 2, -3, &from, &to);
    CHECK(from == (rank ^ (columns - 1)) && to == from);
    slices(grid, rows, columns);
    MPI_Comm_split(grid, 0, 0, &split);
    CHECK_EQUAL(kind_of(split), MPI_UNDEFINED);
    MPI_Comm_free(&split);

    MPI_Comm_set_errhandler(grid, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Cart_rank(grid, (int[]){rows, 0, 0}, &number), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_coords(grid, rows * columns, 3, coords), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Cart_get(grid, 2, dims, periods, coords), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Cart_shift(grid, 3, 1, &from, &to), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Graphdims_get(grid, &from, &to), MPI_ERR_TOPOLOGY);
    MPI_Comm_free(&grid);
}

static void grid_of_no_dimension(void)
{
    MPI_Comm point;
    int number = -1;

    MPI_Cart_create(WORLD, 0, NULL, NULL, true, &point);
    CHECK_EQUAL(point == MPI_COMM_NULL, rank > 0);
    if (rank)
        return;
    MPI_Cart_get(point, 0, NULL, NULL, NULL);
    MPI_Cart_coords(point, 0, 0, NULL);
    MPI_Cart_rank(point, NULL, &number);
    CHECK_EQUAL(number, 0);
    MPI_Comm_free(&point);
}

/* Node n has an edge to each of the nodes before it, and the last rank of several is left out. */
static void graphs(void)
{
    int nodes = size > 1 ? size - 1 : 1, index[MOST_EDGES], edges[MOST_EDGES], count = 0, number, total;
    int got_index[MOST_EDGES], got[MOST_EDGES];
    MPI_Comm graph;

    for (int node = 0; node < nodes; node++) {
        for (int peer = node - 1; peer >= 0; peer--)
            edges[count++] = peer;
        index[node] = count;
    }
    MPI_Graph_create(WORLD, 0, NULL, NULL, false, &graph);
    CHECK(graph == MPI_COMM_NULL);
    MPI_Graph_map(WORLD, nodes, index, edges, &number);
    CHECK_EQUAL(number, rank < nodes ? rank : MPI_UNDEFINED);
    MPI_Graph_create(WORLD, nodes, index, edges, true, &graph);
    CHECK_EQUAL(graph == MPI_COMM_NULL, rank >= nodes);
    if (graph == MPI_COMM_NULL)
        return;
    inherit(&graph);
    CHECK_EQUAL(kind_of(graph), MPI_GRAPH);
    MPI_Graphdims_get(graph, &number, &total);
    CHECK(number == nodes && total == count);
    MPI_Graph_get(graph, MOST_EDGES, MOST_EDGES, got_index, got);
    expect_ints(got_index, index, nodes);
    expect_ints(got, edges, count);
    for (int node = 0; node < nodes; node++) {
        MPI_Graph_neighbors_count(graph, node, &number);
        CHECK_EQUAL(number, node);
        got[2] = -7;
        MPI_Graph_neighbors(graph, node, 2, got);
        expect_ints(got, (int[]){node - 1, node - 2, -7}, node < 3 ? node : 3);
    }
    MPI_Comm_free(&graph);
}

struct side {
    int count, ranks[MOST_EDGES], weights[MOST_EDGES];
};

static void side_add(struct side *side, int peer, int weight)
{
    side->ranks[side->count] = peer;
    side->weights[side->count++] = weight;
}

static int *side_weights(struct side *side, bool weighted)
{
    if (!weighted)
        return MPI_UNWEIGHTED;
    return side->count ? side->weights : MPI_WEIGHTS_EMPTY;
}

static void expect_side(struct side *got, const struct side *wanted, bool weighted, bool in_order)
{
    CHECK_EQUAL(got->count, wanted->count);
    for (int i = 0; i < wanted->count; i++) {
        int at = in_order ? i : 0;

        while (at < got->count &&
               (got->ranks[at] != wanted->ranks[i] || (weighted && got->weights[at] != wanted->weights[i])))
            at++;
        CHECK(in_order ? at == i : at < got->count);
        got->ranks[at] = -1;
    }
}

/* A random graph with repeated edges and loops. A rank names the edges of one vertex, or edges of any. */
static void distributed_graph(uint64_t *seed, bool adjacent, bool weighted, bool reorder)
{
    struct side ins[8] = {0}, outs[8] = {0}, named = {0}, in = {0}, out = {0};
    int sources[MOST_EDGES], degrees[MOST_EDGES], source_count = 0, vertex, flag;
    MPI_Comm graph;

    for (int edge = random_below(seed, 4 * size); edge > 0; edge--) {
        int from = random_below(seed, size), to = random_below(seed, size), weight = random_below(seed, 100);

        side_add(&outs[from], to, weight);
        side_add(&ins[to], from, weight);
        if (random_below(seed, size) / 2 != rank)
            continue;
        if (!source_count || sources[source_count - 1] != from) {
            sources[source_count] = from;
            degrees[source_count++] = 0;
        }
        degrees[source_count - 1]++;
        side_add(&named, to, weight);
    }
    if (adjacent)
        MPI_Dist_graph_create_adjacent(WORLD, ins[rank].count, ins[rank].ranks, side_weights(&ins[rank], weighted),
                                       outs[rank].count, outs[rank].ranks, side_weights(&outs[rank], weighted),
                                       MPI_INFO_NULL, reorder, &graph);
    else
        MPI_Dist_graph_create(WORLD, source_count, sources, degrees, named.ranks, side_weights(&named, weighted),
                              MPI_INFO_NULL, reorder, &graph);
    inherit(&graph);
    CHECK_EQUAL(kind_of(graph), MPI_DIST_GRAPH);
    MPI_Comm_rank(graph, &vertex);
    CHECK(reorder || vertex == rank);
    MPI_Dist_graph_neighbors_count(graph, &in.count, &out.count, &flag);
    CHECK_EQUAL(flag, weighted);
    MPI_Dist_graph_neighbors(graph, 0, NULL, MPI_UNWEIGHTED, out.count, out.ranks, MPI_UNWEIGHTED);
    MPI_Dist_graph_neighbors(graph, in.count, in.ranks, side_weights(&in, weighted), out.count, out.ranks,
                             side_weights(&out, weighted));
    expect_side(&in, &ins[vertex], weighted, adjacent);
    expect_side(&out, &outs[vertex], weighted, adjacent);
    MPI_Comm_free(&graph);
}

static void refusals(void)
{
    int zero[] = {0}, one[] = {1}, minus[] = {-1}, number;
    MPI_Comm made;

    errors_return(true);
    CHECK_CLASS(MPI_Cartdim_get(WORLD, &number), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Cart_sub(WORLD, one, &made), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Dist_graph_neighbors_count(WORLD, &number, &number, &number), MPI_ERR_TOPOLOGY);
    CHECK_CLASS(MPI_Topo_test(MPI_COMM_NULL, &number), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Cart_create(WORLD, -1, one, one, false, &made), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(WORLD, 1, zero, one, false, &made), MPI_ERR_DIMS);
    CHECK_CLASS(MPI_Cart_create(WORLD, 2, (int[]){65536, 65536}, (int[]){0, 0}, false, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Graph_create(WORLD, 1, one, one, false, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Graph_create(WORLD, 1, minus, zero, false, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, 1, zero, one, &size, one, MPI_INFO_NULL, false, &made), MPI_ERR_RANK);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, 1, zero, minus, zero, one, MPI_INFO_NULL, false, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create(WORLD, 1, zero, one, zero, minus, MPI_INFO_NULL, false, &made), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Dist_graph_create_adjacent(WORLD, 1, zero, one, 1, zero, side_weights(&(struct side){0}, true),
                                               MPI_INFO_NULL, false, &made),
                MPI_ERR_ARG);
    CHECK(made == MPI_COMM_NULL);
    errors_return(false);
}

int main(void)
{
    uint64_t seed = random_seed(5);

    setenv("HWLOC_SYNTHETIC", "numa:2 core:4 pu:1", true); /* so that there is something to reorder for */
    test_open(MPI_THREAD_SINGLE);
    CHECK(size <= 8);
    dimensions();
    grids();
    grid_of_no_dimension();
    graphs();
    for (int trial = 0; trial < 24; trial++)
        distributed_graph(&seed, trial & 1, trial & 2, trial & 4);
    refusals();
    MPI_Finalize();
}
