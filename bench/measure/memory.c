/* What a rank takes once it has exchanged real data with every other: its proportional set size, in which a page that N
 * processes share counts 1/N for each, and its page tables, less the program's own buffers. */
#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 16 << 10, ROUNDS = 8 };

double process_mebibytes(const char *path, const char *key)
{
    FILE *file = fopen(path, "r");
    double kibibytes = NAN;

    if (!file)
        return NAN;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (!strncmp(line, key, strlen(key)))
            kibibytes = strtod(line + strlen(key), NULL);
    fclose(file);
    return kibibytes / 1024;
}

static void memory_print(const char *column, size_t own_bytes)
{
    MPI_Barrier(WORLD);

    double mebibytes = process_mebibytes("/proc/self/smaps_rollup", "Pss:") +
                       process_mebibytes("/proc/self/status", "VmPTE:") - (double)own_bytes / (1 << 20);

    MPI_Allreduce(MPI_IN_PLACE, &mebibytes, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    figure_print("", world_size, column, mebibytes / world_size);
}

void memory_measure(void)
{
    size_t bytes = (size_t)world_size * BLOCK;

    memory_print("At the start (MiB)", 0);

    char *out = pages_allocate(bytes), *in = pages_allocate(bytes);

    for (int round = 0; round < ROUNDS; round++) {
        for (int peer = 0; peer < world_size; peer++)
            pattern_write(out + (size_t)peer * BLOCK, BLOCK, world_rank, peer + round);
        MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, WORLD);
        for (int peer = 0; peer < world_size; peer++)
            pattern_check(in + (size_t)peer * BLOCK, BLOCK, peer, world_rank + round);
    }
    memory_print("After traffic (MiB)", 2 * bytes);
    free(out);
    free(in);
}
