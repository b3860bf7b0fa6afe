/*
 * Times one short operation and its flush from rank 0 to rank 1, under a shared lock, and checks what they did.
 *
 *     mpiexec -n 2 ./onesided [allocate|create] [REPEATS]
 *
 * Each line is the median of 15 batches, in nanoseconds. Rank 1 waits in a barrier meanwhile.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 15, TARGET = 1 };
enum operation { PUT, GET, FETCH_AND_OP, OPERATIONS };

static MPI_Win window;

static int compare_times(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;

    return (a > b) - (a < b);
}

/* Leaves the last value that it put, got or fetched. */
static double time_batch(enum operation operation, long repeats, long *value)
{
    const long one = 1;
    double began = MPI_Wtime();

    for (long i = 0; i < repeats; i++) {
        if (operation == PUT)
            MPI_Put(value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window);
        else if (operation == GET)
            MPI_Get(value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window);
        else
            MPI_Fetch_and_op(&one, value, MPI_LONG, TARGET, 0, MPI_SUM, window);
        MPI_Win_flush(TARGET, window);
    }
    return 1e9 * (MPI_Wtime() - began) / (double)repeats;
}

static void measure(long repeats)
{
    static const char *const names[OPERATIONS] = {"put", "get", "fetch_and_op"};
    const long first = 42;

    MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window);
    for (enum operation operation = PUT; operation < OPERATIONS; operation++) {
        long value = operation == PUT ? first : 0;
        double times[BATCHES];

        for (int batch = 0; batch < BATCHES; batch++)
            times[batch] = time_batch(operation, repeats, &value);
        if (value != first + (operation == FETCH_AND_OP ? BATCHES * repeats - 1 : 0)) {
            fprintf(stderr, "%s gave the wrong value %ld\n", names[operation], value);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
        qsort(times, BATCHES, sizeof *times, compare_times);
        printf("%s %.1f ns\n", names[operation], times[BATCHES / 2]);
    }
    MPI_Win_unlock(TARGET, window);
}

int main(int argc, char **argv)
{
    static long own_memory[8];
    const char *flavor = argc > 1 ? argv[1] : "allocate";
    long repeats = argc > 2 ? strtol(argv[2], NULL, 10) : 20000, *memory;
    int rank, size, created = !strcmp(flavor, "create");

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size <= TARGET || repeats < 1 || (!created && strcmp(flavor, "allocate") != 0)) {
        fprintf(stderr, "usage: mpiexec -n 2 onesided [allocate|create] [REPEATS]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    if (created)
        MPI_Win_create(own_memory, sizeof own_memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    else
        MPI_Win_allocate(sizeof own_memory, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    if (rank == 0)
        measure(repeats);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
