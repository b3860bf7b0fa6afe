/*
 * A plan advances through forwarding ranks that are outside MPI, proved with no clock. The ranks take turns to start an
 * exchange with all the others. Then one completes its side, while the rest block on a pipe that it writes afterwards.
 */
#include "../mpi/outside.h"

static void exchange(MPI_Request *request, int inside, int step)
{
    int first = step > 0 ? 0 : size - 1, last = size - 1 - first;

    case_begin("the case where rank %d waits and rank %d starts first", inside, first);
    pipe_barrier();
    if (rank != first)
        pipe_await(rank - step);
    MPI_Start(request);
    if (rank != last)
        pipe_tell(rank + step);
    if (rank != inside)
        pipe_await(inside);
    MPI_Wait(request, MPI_STATUS_IGNORE);
    for (int peer = 0; rank == inside && peer < size; peer++)
        if (peer != rank)
            pipe_tell(peer);
}

int main(void)
{
    int all[MOST_RANKS], out[MOST_RANKS], in[MOST_RANKS];
    MPI_Request request;
    MPI_Comm graph;
    MPI_Info info;

    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    for (int peer = 0; peer < size; peer++)
        all[peer] = peer;
    MPI_Dist_graph_create_adjacent(WORLD, size, all, MPI_UNWEIGHTED, size, all, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                   &graph);
    MPI_Info_create(&info);
    MPI_Info_set(info, "godwit_show_plan", "true");
    MPI_Neighbor_alltoall_init(out, 1, MPI_INT, in, 1, MPI_INT, graph, info, &request);
    for (int round = 0; round < 2 * size; round++) {
        for (int peer = 0; peer < size; peer++)
            out[peer] = (round * size + rank) * size + peer;
        exchange(&request, round / 2, round % 2 ? 1 : -1);
        for (int peer = 0; peer < size; peer++)
            CHECK_EQUAL(in[peer], (round * size + peer) * size + rank);
    }
    MPI_Request_free(&request);
    MPI_Info_free(&info);
    MPI_Comm_free(&graph);
    MPI_Finalize();
    return 0;
}
