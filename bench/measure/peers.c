/* What more peers cost: time, memory and connections. Every rank sends a few short messages to each of the next K
 * ranks. They are received in the reverse order, so that matching has to search. K only grows, since connections stay.
 */
#include "measure.h"

#include <stdlib.h>

enum { EACH = 8, BYTES = 64 };

static int peer_count;
static char (*out)[BYTES], (*in)[BYTES];
static MPI_Request *requests;

static int source_of(int message)
{
    return (world_rank + world_size - 1 - message / EACH) % world_size;
}

static void messages_write(void)
{
    for (int i = 0; i < peer_count * EACH; i++)
        pattern_write(out[i], BYTES, world_rank, i);
}

static void messages_exchange(int times)
{
    int count = peer_count * EACH;

    for (int round = 0; round < times; round++) {
        for (int i = count - 1; i >= 0; i--)
            MPI_Irecv(in[i], BYTES, MPI_BYTE, source_of(i), i % EACH, WORLD, &requests[i]);
        for (int i = 0; i < count; i++)
            MPI_Isend(out[i], BYTES, MPI_BYTE, (world_rank + 1 + i / EACH) % world_size, i % EACH, WORLD,
                      &requests[count + i]);
        MPI_Waitall(2 * count, requests, MPI_STATUSES_IGNORE);
    }
}

static void messages_check(void)
{
    for (int i = 0; i < peer_count * EACH; i++)
        pattern_check(in[i], BYTES, source_of(i), i);
}

static void mean_print(const char *column, double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    figure_print("", peer_count, column, value / world_size);
}

void peers_measure(void)
{
    size_t most = (size_t)world_size * EACH;

    out = pages_allocate(most * BYTES);
    in = pages_allocate(most * BYTES);
    requests = pages_allocate(2 * most * sizeof(MPI_Request));
    while (peer_count < world_size - 1) {
        struct trial trial = {.comm = WORLD,
                              .reports = true,
                              .prepare = messages_write,
                              .repeat = messages_exchange,
                              .check = messages_check};

        peer_count = 2 * peer_count + 1 < world_size ? 2 * peer_count + 1 : world_size - 1;
        for (int i = 0; i < SAMPLES; i++)
            figure_print("", peer_count, "Each message (us)", sample_take(&trial).seconds / peer_count / EACH * 1e6);
        /* getrusage would count the launcher too, whose peak outlasts the exec. */
        mean_print("Resident (MiB)", process_mebibytes("/proc/self/status", "VmHWM:"));
        mean_print("Connections", counter_read(CONNECTIONS));
    }
    free(out);
    free(in);
    free(requests);
}
