/*
 * Times a persistent exchange of short edges, and checks what arrives.
 *
 *     mpiexec -n 32 ./neighbors stencil|random alltoall|allgather STARTS [BYTES]
 *
 * The stencil has 27 points on a periodic grid. The random graph has 20 edges out of each rank. Rank 0 shows its plan.
 */
#include "../tests/random.h"
#include "measure/stencil.h"

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum { MOST_EDGES = 128, RANDOM_EDGES = 20, MOST_BYTES = 8192 };

static int rank, size, sources[MOST_EDGES], destinations[MOST_EDGES], in_count, out_count;

static void random_list(void)
{
    uint64_t state = 1;

    for (int edge = 0; edge < size * RANDOM_EDGES; edge++) {
        int source = edge / RANDOM_EDGES, destination = random_below(&state, size);

        if (source == rank)
            destinations[out_count++] = destination;
        if (destination == rank && in_count == MOST_EDGES)
            MPI_Abort(MPI_COMM_WORLD, 1);
        if (destination == rank)
            sources[in_count++] = source;
    }
}

int main(int argc, char **argv)
{
    static unsigned char out[MOST_EDGES * MOST_BYTES], in[MOST_EDGES * MOST_BYTES];
    int starts = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 0, bytes = argc > 4 ? (int)strtol(argv[4], NULL, 10) : 256;
    MPI_Request request;
    MPI_Comm graph;
    MPI_Info info;

    if (starts < 1 || bytes < 1 || bytes > MOST_BYTES) {
        fprintf(stderr, "usage: neighbors stencil|random alltoall|allgather STARTS [BYTES, at most %d]\n", MOST_BYTES);
        return 2;
    }
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (strcmp(argv[1], "stencil") == 0) {
        stencil_list(sources, destinations);
        in_count = out_count = STENCIL_EDGES;
    } else {
        random_list();
    }
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in_count, sources, MPI_UNWEIGHTED, out_count, destinations,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
    MPI_Info_create(&info);
    MPI_Info_set(info, "godwit_show_plan", rank ? "false" : "true");
    (strcmp(argv[2], "allgather") == 0 ? MPI_Neighbor_allgather_init : MPI_Neighbor_alltoall_init)(
        out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, graph, info, &request);

    double began = 0;

    /* The first start, which may open connections, is not timed. */
    for (int start = 0; start <= starts; start++) {
        memset(out, rank + start, (size_t)out_count * (size_t)bytes);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int edge = 0; edge < in_count; edge++)
            if (in[(edge + 1) * bytes - 1] != (unsigned char)(sources[edge] + start))
                MPI_Abort(MPI_COMM_WORLD, 1);
        if (!start) {
            MPI_Barrier(MPI_COMM_WORLD);
            began = MPI_Wtime();
        }
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("%.2f us a start\n", (MPI_Wtime() - began) / starts * 1e6);
    MPI_Request_free(&request);
    MPI_Info_free(&info);
    MPI_Comm_free(&graph);
    MPI_Finalize();
    return 0;
}
