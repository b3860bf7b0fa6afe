/*
 * What independent progress and thread support cost a program that needs neither. progress.py runs it.
 *
 *     mpiexec -n 2 ./progress single|multiple CASE...
 *
 * Rank 0 prints each case's name and figure. A figure is a mean over some milliseconds, so that an interruption that
 * recurs is counted; the noise is left for many runs to even out.
 */
#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define WORLD MPI_COMM_WORLD

enum { WINDOW = 64, BLOCKED_SECONDS = 10 };

static int rank;
static uint64_t words[WINDOW];
static MPI_Request requests[WINDOW];

static double nanoseconds_each(void (*repeat)(int), int times)
{
    repeat(times / 8);
    MPI_Barrier(WORLD);

    double start = MPI_Wtime();

    repeat(times);
    return (MPI_Wtime() - start) * 1e9 / times;
}

static void pass_word(int from, int tag)
{
    if (rank == from)
        MPI_Send(words, 1, MPI_UINT64_T, !rank, tag, WORLD);
    else
        MPI_Recv(words, 1, MPI_UINT64_T, !rank, tag, WORLD, MPI_STATUS_IGNORE);
}

static void ping_pong(int messages)
{
    for (int i = 0; i < messages; i++)
        pass_word(i % 2, 0);
}

static void stream(int messages)
{
    for (int sent = 0; sent < messages; sent += WINDOW) {
        for (int i = 0; i < WINDOW; i++)
            if (rank == 0)
                MPI_Isend(&words[i], 1, MPI_UINT64_T, 1, 0, WORLD, &requests[i]);
            else
                MPI_Irecv(&words[i], 1, MPI_UINT64_T, 0, 0, WORLD, &requests[i]);
        MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
        pass_word(1, 1);
    }
}

/* Rank 0 works with receives posted, half of whose messages come meanwhile. Rank 1 is then held up by it. */
static void work_with_receives_posted(int steps)
{
    static uint64_t received[WINDOW];

    for (int i = 0; i < WINDOW && rank == 0; i++)
        MPI_Irecv(&received[i], 1, MPI_UINT64_T, 1, 2, WORLD, &requests[i]);
    for (int i = 0; i < WINDOW && rank == 1; i++) {
        if (i == WINDOW / 2)
            pass_word(0, 1);
        pass_word(1, 2);
    }
    if (rank == 1)
        return;
    for (int i = 0; i < steps; i++)
        words[0] = (words[0] ^ words[0] >> 31) * 0x9e3779b97f4a7c15U + 1;
    pass_word(0, 1);
    MPI_Waitall(WINDOW, requests, MPI_STATUSES_IGNORE);
}

static void test_in_vain(int times)
{
    if (rank == 0) {
        MPI_Irecv(&words[1], 1, MPI_UINT64_T, 1, 2, WORLD, requests);
        for (int i = 0, done; i < times; i++)
            MPI_Test(requests, &done, MPI_STATUS_IGNORE);
    }
    pass_word(0, 1);
    if (rank == 0)
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    else
        pass_word(1, 2);
}

/* Rank 1 is a millisecond late for each reduction, with a short message waiting for a receive that it has posted. */
static void reduce_late(int times)
{
    for (int i = 0; i < times; i++) {
        if (rank == 1) {
            MPI_Irecv(&words[1], 1, MPI_UINT64_T, 0, 2, WORLD, requests);
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        } else {
            MPI_Isend(&words[1], 1, MPI_UINT64_T, 1, 2, WORLD, requests);
        }
        MPI_Allreduce(MPI_IN_PLACE, words, 1, MPI_UINT64_T, MPI_SUM, WORLD);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
}

/* The percentage of a core that all of rank 0's threads use while it is blocked. */
static double blocked_share(void)
{
    clock_t used = clock();
    double start = MPI_Wtime();

    if (rank == 1)
        nanosleep(&(struct timespec){.tv_sec = BLOCKED_SECONDS}, NULL);
    pass_word(1, 0);
    return 100.0 * (double)(clock() - used) / CLOCKS_PER_SEC / (MPI_Wtime() - start);
}

static double measure(const char *name)
{
    static const struct {
        const char *name;
        void (*repeat)(int);
        int times;
    } cases[] = {
        {"latency", ping_pong, 40000},
        {"rate", stream, 4096 * WINDOW},
        {"work", work_with_receives_posted, 6000000},
        {"idle_test", test_in_vain, 200000},
        {"late", reduce_late, 1000},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(name, cases[i].name))
            return nanoseconds_each(cases[i].repeat, cases[i].times);
    if (strcmp(name, "blocked") != 0) {
        fprintf(stderr, "progress: %s is not latency, rate, work, idle_test, late or blocked\n", name);
        MPI_Abort(WORLD, 2);
    }
    return blocked_share();
}

int main(int argc, char **argv)
{
    const char *level = argc > 1 ? argv[1] : "";
    int multiple = !strcmp(level, "multiple"), provided, size;

    MPI_Init_thread(&argc, &argv, multiple ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (size != 2 || (multiple ? provided != MPI_THREAD_MULTIPLE : strcmp(level, "single") != 0)) {
        fprintf(stderr, "usage: mpiexec -n 2 progress single|multiple CASE...\n");
        MPI_Abort(WORLD, 2);
    }
    for (int i = 2; i < argc; i++) {
        double figure = measure(argv[i]);

        if (rank == 0)
            printf("%s %.6g\n", argv[i], figure);
    }
    return MPI_Finalize();
}
