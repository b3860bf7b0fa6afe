/* Plain MPI, for bench/fabrics.py.
 *
 *   fabrics speed    the 8-byte latency in microseconds, and millions of 8-byte messages a second, between two ranks
 *   fabrics memory   rank 0's resident KiB of data, once every rank has talked to every other
 *   fabrics hold     the same, and then it waits for the end of its input
 *   fabrics pinned   the ranks' mean resident and pinned KiB, after all-to-alls of long blocks */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIPS = 20000, WINDOW = 64, WINDOWS = 1000, WARM_UP = 10, BLOCK = 32 << 10, ALL_TO_ALLS = 3 };

static int rank, size;

static void require(int truth)
{
    if (!truth)
        MPI_Abort(MPI_COMM_WORLD, 1);
}

static double latency(long trips)
{
    double began = MPI_Wtime();

    for (long trip = 0, word = 0; trip < trips; trip++) {
        if (rank == 0)
            MPI_Send(&trip, 1, MPI_LONG, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(&word, 1, MPI_LONG, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        require(word == trip);
        if (rank == 1)
            MPI_Send(&word, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    }
    return (MPI_Wtime() - began) / 2 / (double)trips * 1e6;
}

static double rate(long windows)
{
    MPI_Request requests[WINDOW];
    long words[WINDOW];
    double began = MPI_Wtime();

    for (long window = 0; window < windows; window++) {
        for (int i = 0; i < WINDOW; i++) {
            words[i] = rank == 0 ? window + i : -1;
            if (rank == 0)
                MPI_Isend(&words[i], 1, MPI_LONG, 1, 0, MPI_COMM_WORLD, &requests[i]);
            else
                MPI_Irecv(&words[i], 1, MPI_LONG, 0, 0, MPI_COMM_WORLD, &requests[i]);
        }
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        require(words[WINDOW - 1] == window + WINDOW - 1);
        if (rank == 0)
            MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(NULL, 0, MPI_BYTE, 0, 1, MPI_COMM_WORLD);
    }
    return (double)windows * WINDOW / (MPI_Wtime() - began) / 1e6;
}

static long status_kib(const char *key)
{
    FILE *status = fopen("/proc/self/status", "r");
    char line[256];
    long kib = 0;

    while (fgets(line, sizeof line, status))
        if (!strncmp(line, key, strlen(key)))
            kib += strtol(strchr(line, ':') + 1, NULL, 10);
    fclose(status);
    return kib;
}

static void talk_to_all(void)
{
    for (int step = 1; step < size; step++) {
        int from = (rank + size - step) % size, got;

        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, 0, &got, 1, MPI_INT, from, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        require(got == from);
    }
    MPI_Barrier(MPI_COMM_WORLD);
}

static void pinned_print(void)
{
    char *out = malloc(2 * (size_t)size * BLOCK), *in = out + (size_t)size * BLOCK;

    for (int round = 0; round < ALL_TO_ALLS; round++) {
        memset(out, rank + round, (size_t)size * BLOCK);
        MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, MPI_COMM_WORLD);
        for (int from = 0; from < size; from++)
            require(in[(size_t)(from + 1) * BLOCK - 1] == (char)(from + round));
    }
    MPI_Barrier(MPI_COMM_WORLD);

    long kib[] = {status_kib("VmRSS:"), status_kib("VmPin:")};

    MPI_Allreduce(MPI_IN_PLACE, kib, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%ld %ld\n", kib[0] / size, kib[1] / size);
    free(out);
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    require(count == 2);
    if (!strcmp(arguments[1], "speed")) {
        latency(TRIPS / WARM_UP);
        rate(WINDOWS / WARM_UP);

        double microseconds = latency(TRIPS), millions = rate(WINDOWS);

        if (rank == 0)
            printf("%.3f %.3f\n", microseconds, millions);
        return MPI_Finalize();
    }
    if (!strcmp(arguments[1], "pinned")) {
        pinned_print();
        return MPI_Finalize();
    }
    talk_to_all();
    if (rank == 0) {
        printf("%ld\n", status_kib("RssAnon:") + status_kib("RssShmem:"));
        fflush(stdout);
        while (!strcmp(arguments[1], "hold") && getchar() != EOF)
            ;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
