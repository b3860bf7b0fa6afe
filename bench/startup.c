/* A job that only opens and closes MPI, for compare.py to time. With any argument it also runs an all-to-all, and
 * prints the ranks' mean proportional set size in MiB, in which a page that N processes share counts 1/N for each. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static double proportional_mebibytes(void)
{
    FILE *rollup = fopen("/proc/self/smaps_rollup", "r");
    double kibibytes = 0;

    if (!rollup)
        exit(1);
    for (char line[256]; fgets(line, sizeof line, rollup);)
        if (!strncmp(line, "Pss:", strlen("Pss:")))
            kibibytes = strtod(line + strlen("Pss:"), NULL);
    fclose(rollup);
    return kibibytes / 1024;
}

static void memory_print(void)
{
    enum { BLOCK_BYTES = 1024 };
    int rank, size;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    char *blocks = calloc(2 * (size_t)size, BLOCK_BYTES);

    MPI_Alltoall(blocks, BLOCK_BYTES, MPI_BYTE, blocks + (size_t)size * BLOCK_BYTES, BLOCK_BYTES, MPI_BYTE,
                 MPI_COMM_WORLD);
    free(blocks);

    double mebibytes = proportional_mebibytes();

    MPI_Allreduce(MPI_IN_PLACE, &mebibytes, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("measured\tmemory\t%g\n", mebibytes / size);
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    if (count > 1)
        memory_print();
    return MPI_Finalize();
}
