/* Splitting by hardware, and reordering. Eight ranks run on a machine that hwloc makes up, on one node or in blocks on
 * two, as CMakeLists.txt lists them. Any other number runs on the real one.
 *
 * run: 3 */
#include "members.h"

#include <sched.h>

static const char resource_key[] = "mpi_hw_resource_type";
static int node_size;

static void expect_value(MPI_Info info, const char *key, const char *wanted)
{
    char value[64];
    int length = sizeof value, flag;

    MPI_Info_get_string(info, key, &length, value, &flag);
    CHECK(wanted ? flag && !strcmp(value, wanted) : !flag);
}

/* It has this rank's run of `count` ranks of the world, in falling order. */
static void expect_run(MPI_Comm comm, int count)
{
    int members[8], number;

    CHECK_EQUAL(comm == MPI_COMM_NULL, count == 0);
    if (!count)
        return;
    MPI_Comm_size(comm, &number);
    CHECK_EQUAL(number, count);
    MPI_Allgather(&rank, 1, MPI_INT, members, 1, MPI_INT, comm);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(members[i], rank / count * count + count - 1 - i);
}

static void guided(int split_type, const char *resource, int count)
{
    MPI_Info info;
    MPI_Comm made;

    MPI_Info_create(&info);
    MPI_Info_set(info, resource_key, resource);
    MPI_Comm_split_type(WORLD, split_type, -rank, info, &made);
    expect_run(made, count);
    if (count)
        MPI_Comm_free(&made);
    MPI_Info_free(&info);
}

/* Splits until nothing is left to split. The caches part no ranks that the NUMA domains do not. */
static void unguided(void)
{
    const char *levels[] = {node_size < size ? "hwloc://Machine" : "hwloc://Package", "hwloc://NUMANode",
                            "hwloc://Core"};
    MPI_Comm comm, made;
    MPI_Info info;

    MPI_Info_create(&info);
    MPI_Comm_dup(WORLD, &comm);
    for (int level = 0; level <= COUNT_OF(levels); level++, comm = made) {
        MPI_Comm_split_type(comm, MPI_COMM_TYPE_HW_UNGUIDED, -rank, info, &made);
        expect_run(made, 4 >> level);
        if (level < COUNT_OF(levels))
            expect_value(info, resource_key, levels[level]);
        MPI_Comm_free(&comm);
    }
    MPI_Info_free(&info);

    /* The ranks that stay out are no reason to split by package. */
    MPI_Comm_split_type(WORLD, rank < 2 ? MPI_COMM_TYPE_HW_UNGUIDED : MPI_UNDEFINED, 0, MPI_INFO_NULL, &made);
    expect_run(made, rank < 2);
    if (rank < 2)
        MPI_Comm_free(&made);
}

static void resources(void)
{
    MPI_Info info;

    MPI_Get_hw_resource_info(&info);
    expect_value(info, "hwloc://NUMANode", "true");
    expect_value(info, "hwloc://Core", "true");
    expect_value(info, "hwloc://PU", "false");
    expect_value(info, "hwloc://L2Cache", NULL);
    MPI_Info_free(&info);
}

/* Adds the edge if it leaves this rank's run of 4 ranks of the world, or of 2. The far end must know of the edge. */
static void edge_count(MPI_Comm comm, int from, int to, int weight, int cuts[2])
{
    int far = rank;

    MPI_Sendrecv(&rank, 1, MPI_INT, from, 0, &far, 1, MPI_INT, to, 0, comm, MPI_STATUS_IGNORE);
    cuts[0] += far / 4 != rank / 4 ? weight : 0;
    cuts[1] += far / 2 != rank / 2 ? weight : 0;
}

static void cuts_total(MPI_Comm comm, int cuts[2])
{
    MPI_Allreduce(MPI_IN_PLACE, cuts, 2, MPI_INT, MPI_SUM, comm);
    MPI_Comm_free(&comm);
}

static void grid_cuts(bool reorder, int cuts[2])
{
    int from, to, vertex, mapped;
    MPI_Comm grid;

    MPI_Cart_create(WORLD, 2, (int[]){2, 4}, (int[]){0, 0}, reorder, &grid);
    MPI_Comm_rank(grid, &vertex);
    MPI_Cart_map(WORLD, 2, (int[]){2, 4}, (int[]){0, 0}, &mapped);
    CHECK_EQUAL(vertex, reorder ? mapped : rank);
    for (int dimension = 0; dimension < 2; dimension++) {
        MPI_Cart_shift(grid, dimension, 1, &from, &to);
        edge_count(grid, from, to, 1, cuts);
    }
    cuts_total(grid, cuts);
}

/* A light ring, and heavy edges straight across it. */
static void graph_cuts(bool reorder, int cuts[2])
{
    int sources[] = {(rank + 7) % 8, rank ^ 4}, destinations[] = {(rank + 1) % 8, rank ^ 4}, weights[] = {1, 100};
    int vertex;
    MPI_Comm graph;

    MPI_Dist_graph_create_adjacent(WORLD, 2, sources, weights, 2, destinations, weights, MPI_INFO_NULL, reorder,
                                   &graph);
    MPI_Dist_graph_neighbors(graph, 2, sources, weights, 2, destinations, weights);
    MPI_Comm_rank(graph, &vertex);
    CHECK(destinations[0] == (vertex + 1) % 8 && sources[1] == (vertex ^ 4));
    for (int edge = 0; edge < 2; edge++)
        edge_count(graph, sources[edge], destinations[edge], weights[edge], cuts);
    cuts_total(graph, cuts);
}

static void reordering(void)
{
    int given[2] = {0}, chosen[2] = {0}, heavy_given[2] = {0}, heavy_chosen[2] = {0};

    grid_cuts(false, given);
    grid_cuts(true, chosen);
    graph_cuts(false, heavy_given);
    graph_cuts(true, heavy_chosen);
    CHECK(given[0] == 4 && given[1] == 6 && heavy_given[0] == 802 && heavy_given[1] == 804);
    CHECK_EQUAL(heavy_chosen[1], 8);
    CHECK_EQUAL(chosen[1], 6);
    if (node_size < size) {
        CHECK_EQUAL(chosen[0], 2);
        CHECK_EQUAL(heavy_chosen[0], 4);
    }
}

static void imagined_machine(void)
{
    CHECK(node_size == 8 || node_size == 4);
    /* Two ranks to a NUMA domain. This late, it counts only if nothing so far has asked hwloc. */
    setenv("HWLOC_SYNTHETIC", node_size == 8 ? "pack:2 numa:2 l3:1 core:2 pu:2" : "pack:1 numa:2 l3:1 core:2 pu:2",
           true);
    guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://Machine", node_size);
    guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://Package", 4);
    guided(MPI_COMM_TYPE_RESOURCE_GUIDED, "hwloc://NUMANode", 2);
    guided(MPI_COMM_TYPE_HW_GUIDED, "l3cache", 2);
    guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://PU", 0);
    guided(MPI_COMM_TYPE_HW_GUIDED, "hwloc://L2Cache", 0);
    unguided();
    resources();
    reordering();
}

/* Each rank stays on the processor where it happens to be. */
static void real_machine(MPI_Comm node)
{
    int cpu = sched_getcpu();
    cpu_set_t binding = {0};
    MPI_Comm wanted, made;
    MPI_Info info;

    CPU_SET(cpu, &binding);
    CHECK(sched_setaffinity(0, sizeof binding, &binding) == 0);
    MPI_Get_hw_resource_info(&info);
    expect_value(info, "hwloc://PU", "true");
    MPI_Info_set(info, resource_key, "hwloc://PU");
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, info, &made);
    MPI_Comm_split(node, cpu, 0, &wanted);
    expect_likeness(made, wanted, MPI_CONGRUENT);
    MPI_Comm_free(&wanted);
    MPI_Comm_free(&made);
    MPI_Info_free(&info);
}

int main(void)
{
    MPI_Comm node;

    test_open(MPI_THREAD_SINGLE);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, &node_size);
    if (size == 8)
        imagined_machine();
    else
        real_machine(node);
    MPI_Comm_free(&node);
    MPI_Finalize();
}
