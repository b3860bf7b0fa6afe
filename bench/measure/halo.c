/* A halo exchange with 26 neighbors, by hand and as a neighborhood collective. The collective has a price that sends
 * by hand do not: a topology and a persistent request. It breaks even once its exchanges have saved that much. */
#include "measure.h"
#include "stencil.h"

#include <math.h>
#include <stdlib.h>

/* Open MPI 5 has persistent collectives, though it claims only MPI 3.1. */
#if MPI_VERSION >= 4 || (defined(OMPI_MAJOR_VERSION) && OMPI_MAJOR_VERSION >= 5)
#define HAS_PERSISTENT
#endif

static int sources[STENCIL_EDGES], destinations[STENCIL_EDGES], bytes;
static char *out, *in;
static MPI_Comm graph;
static MPI_Request plan = MPI_REQUEST_NULL;

static char *edge_at(char *edges, int edge)
{
    return edges + (size_t)bytes * (size_t)edge;
}

static void edges_write(void)
{
    for (int i = 0; i < STENCIL_EDGES; i++)
        pattern_write(edge_at(out, i), (size_t)bytes, world_rank, i);
}

static void edges_check(void)
{
    for (int i = 0; i < STENCIL_EDGES; i++)
        pattern_check(edge_at(in, i), (size_t)bytes, sources[i], i);
}

static void exchange_by_hand(int times)
{
    MPI_Request requests[2 * STENCIL_EDGES];

    for (int round = 0; round < times; round++) {
        for (int i = 0; i < STENCIL_EDGES; i++)
            MPI_Irecv(edge_at(in, i), bytes, MPI_BYTE, sources[i], i, WORLD, &requests[i]);
        for (int i = 0; i < STENCIL_EDGES; i++)
            MPI_Isend(edge_at(out, i), bytes, MPI_BYTE, destinations[i], i, WORLD, &requests[STENCIL_EDGES + i]);
        MPI_Waitall(2 * STENCIL_EDGES, requests, MPI_STATUSES_IGNORE);
    }
}

static void exchange_collectively(int times)
{
    for (int round = 0; round < times; round++) {
#ifdef HAS_PERSISTENT
        MPI_Start(&plan);
#else
        MPI_Ineighbor_alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, graph, &plan);
#endif
        MPI_Wait(&plan, MPI_STATUS_IGNORE);
    }
}

/* Returns how long the slowest rank took. */
static double plan_make(void)
{
    /* Given the constant itself, GCC warns of a read through Open MPI's. */
    const int *volatile unweighted = MPI_UNWEIGHTED;

    MPI_Barrier(WORLD);

    double seconds = -MPI_Wtime();

    MPI_Dist_graph_create_adjacent(WORLD, STENCIL_EDGES, sources, unweighted, STENCIL_EDGES, destinations, unweighted,
                                   MPI_INFO_NULL, 0, &graph);
#ifdef HAS_PERSISTENT
    MPI_Neighbor_alltoall_init(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, graph, MPI_INFO_NULL, &plan);
#endif
    seconds += MPI_Wtime();
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}

static double exchange_print(const char *series, struct trial *trial)
{
    struct sample sample = sample_take(trial);

    figure_print(series, bytes, "Exchange (us)", sample.seconds * 1e6);
    figure_print(series, bytes, "Packets a rank", sample.counted[PACKETS] / world_size);
    return sample.seconds;
}

void halo_measure(void)
{
    stencil_list(sources, destinations);
    for (bytes = 8; bytes <= 8192; bytes *= 32) {
        struct trial by_hand = {
            .comm = WORLD, .reports = true, .prepare = edges_write, .repeat = exchange_by_hand, .check = edges_check};
        struct trial collective = by_hand;

        collective.repeat = exchange_collectively;
        out = pages_allocate((size_t)bytes * STENCIL_EDGES);
        in = pages_allocate((size_t)bytes * STENCIL_EDGES);
        for (int i = 0; i < SAMPLES; i++) {
            double saved = exchange_print("by hand", &by_hand), price = plan_make();

            saved -= exchange_print("collective", &collective);
            figure_print("collective", bytes, "Set-up (us)", price * 1e6);
            figure_print("collective", bytes, "Break-even", saved > 0 ? (double)(long)(price / saved + 1) : INFINITY);
            if (plan != MPI_REQUEST_NULL)
                MPI_Request_free(&plan);
            MPI_Comm_free(&graph);
        }
        free(out);
        free(in);
    }
}
