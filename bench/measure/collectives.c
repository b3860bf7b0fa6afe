/* Collectives, timed as in the OSU benchmarks: each call by itself, with a barrier after it, so that calls cannot
 * overlap in a pipeline. The size is that of one rank's block. */
#include "measure.h"

#include <stdlib.h>

enum collective { BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, BARRIER };
enum { MOST_BYTES = 64 << 20 };

static const char *const names[] = {"bcast", "allreduce", "allgather", "alltoall", "barrier"};

static enum collective collective;
static int bytes;
static unsigned batch;
static double spent;
static void *out, *in;

static void *block_at(void *blocks, int index)
{
    return (char *)blocks + (size_t)bytes * (size_t)index;
}

static void blocks_write(void)
{
    batch++;
    if (collective == ALLREDUCE)
        for (unsigned i = 0; i < bytes / sizeof i; i++)
            ((unsigned *)out)[i] = (i + batch) * (unsigned)(world_rank + 1);
    else
        for (int i = 0; i < (collective == ALLTOALL ? world_size : 1); i++)
            pattern_write(block_at(out, i), (size_t)bytes, world_rank, i);
}

static void calls_make(int times)
{
    for (int i = 0; i < times; i++) {
        double start = MPI_Wtime();

        if (collective == BCAST)
            MPI_Bcast(world_rank ? in : out, bytes, MPI_BYTE, 0, WORLD);
        else if (collective == ALLREDUCE)
            MPI_Allreduce(out, in, bytes / (int)sizeof(unsigned), MPI_UNSIGNED, MPI_SUM, WORLD);
        else if (collective == ALLGATHER)
            MPI_Allgather(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
        else if (collective == ALLTOALL)
            MPI_Alltoall(out, bytes, MPI_BYTE, in, bytes, MPI_BYTE, WORLD);
        else
            MPI_Barrier(WORLD);
        spent += MPI_Wtime() - start;
        MPI_Barrier(WORLD);
    }
}

static void blocks_check(void)
{
    unsigned weights = (unsigned)((long)world_size * (world_size + 1) / 2), wrong = 0;

    if (collective == ALLREDUCE) {
        for (unsigned i = 0; i < bytes / sizeof i; i++)
            wrong |= ((unsigned *)in)[i] ^ (i + batch) * weights;
        data_expect(!wrong);
    } else if (collective == BCAST) {
        pattern_check(world_rank ? in : out, (size_t)bytes, 0, 0);
    } else {
        for (int i = 0; i < world_size; i++)
            pattern_check(block_at(in, i), (size_t)bytes, i, collective == ALLTOALL ? world_rank : 0);
    }
}

static void size_measure(void)
{
    struct trial trial = {.comm = WORLD,
                          .reports = true,
                          .prepare = blocks_write,
                          .repeat = calls_make,
                          .check = blocks_check,
                          .spent = &spent};
    size_t total = (size_t)bytes * (size_t)(collective >= ALLGATHER ? world_size : 1);

    if (total > MOST_BYTES || (collective == ALLREDUCE && bytes % sizeof(unsigned)))
        return;
    out = pages_allocate(total);
    in = pages_allocate(total);
    for (int i = 0; i < SAMPLES; i++)
        figure_print(names[collective], bytes, "Latency (us)", sample_take(&trial).seconds * 1e6);
    free(out);
    free(in);
}

void collectives_measure(void)
{
    for (collective = BCAST; collective < BARRIER; collective++)
        for (int i = 0; i < size_count; i++) {
            bytes = sizes[i];
            size_measure();
        }
    bytes = 0;
    size_measure();
}
