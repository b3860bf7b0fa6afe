/* A halo exchange around a ring, on fresh data. A program writes what it sends and reads what it gets, which moves the
 * cache lines between the cores. A ping-pong of unchanged buffers leaves that cost out. */
#include "measure.h"

#include <stdlib.h>
#include <string.h>

enum { LINE = 64 };

static int bytes;
static unsigned char *out, *in, step;
static bool all_right;

static void exchange_repeat(int times)
{
    int left = (world_rank + world_size - 1) % world_size;
    MPI_Request requests[2];

    all_right = true;
    for (int i = 0; i < times; i++, step++) {
        MPI_Irecv(in, bytes, MPI_BYTE, left, 0, WORLD, &requests[0]);
        memset(out, world_rank + step, (size_t)bytes);
        MPI_Isend(out, bytes, MPI_BYTE, (world_rank + 1) % world_size, 0, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int at = bytes - 1; at >= 0; at -= LINE)
            all_right &= in[at] == (unsigned char)(left + step);
    }
}

static void exchange_check(void)
{
    data_expect(all_right);
}

void exchange_measure(void)
{
    for (int i = 0; i < size_count; i++) {
        struct trial trial = {.comm = WORLD, .reports = true, .repeat = exchange_repeat, .check = exchange_check};

        bytes = sizes[i];
        out = pages_allocate((size_t)bytes);
        in = pages_allocate((size_t)bytes);
        for (int sample = 0; sample < SAMPLES; sample++)
            figure_print("", bytes, "Exchange (us)", sample_take(&trial).seconds * 1e6);
        free(out);
        free(in);
    }
}
