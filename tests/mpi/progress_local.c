/*
 * Messages move while a rank's threads loop in MPI calls that do not communicate.
 *
 * run: 2
 * run: 2 GODWIT_PROGRESS=offload
 */
#include "outside.h"

#include <pthread.h>
#include <stdatomic.h>

enum { COUNT = 1 << 20, ROUNDS = 3, THREADS = 3 };

static atomic_bool released;

static void pack(int *in, int *out)
{
    MPI_Pack(in, COUNT, MPI_INT, out, COUNT * sizeof *out, &(int){0}, WORLD);
}

static void reduce(int *in, int *out)
{
    MPI_Reduce_local(in, out, COUNT, MPI_INT, MPI_MAX);
}

/* This one keeps the engine to itself throughout. */
static void translate(int *in, int *out)
{
    MPI_Group group;

    MPI_Comm_group(WORLD, &group);
    MPI_Group_translate_ranks(group, COUNT, in, group, out);
    MPI_Group_free(&group);
}

static void (*call)(int *in, int *out);

static bool pipe_is_readable(void)
{
    return poll(&(struct pollfd){.fd = own_pipe[0], .events = POLLIN}, 1, 0) > 0;
}

static void *loop(void *unused)
{
    int *in = calloc(COUNT, sizeof *in), *out = calloc(COUNT, sizeof *out);

    for (int turn = 1; !released; turn++) {
        call(in, out);
        if (turn % 8 == 0 && pipe_is_readable())
            released = true;
    }
    free(in);
    free(out);
    return unused;
}

static void be_target(int threads)
{
    pthread_t others[THREADS];

    released = false;
    pipe_tell(0);
    for (int i = 1; i < threads; i++)
        CHECK_EQUAL(pthread_create(&others[i], NULL, loop, NULL), 0);
    loop(NULL);
    for (int i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    pipe_await(0);
}

static void be_origin(MPI_Win window)
{
    pipe_await(1);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Accumulate(&(int){1}, 1, MPI_INT, 1, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(1, window);
        usleep(5000);
    }
    pipe_tell(1);
}

int main(void)
{
    void (*const calls[])(int *, int *) = {pack, reduce, translate};
    int counter = 0;
    MPI_Win window;

    offload_to_last_cpu();
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    MPI_Win_create(&counter, sizeof counter, 1, MPI_INFO_NULL, WORLD, &window);
    for (int threads = 1; threads <= THREADS; threads += THREADS - 1)
        for (int i = 0; i < COUNT_OF(calls); i++) {
            case_begin("call %d on %d threads", i, threads);
            call = calls[i];
            if (rank == 0)
                be_origin(window);
            else
                be_target(threads);
        }
    MPI_Win_free(&window);
    CHECK_EQUAL(counter, rank * 2 * COUNT_OF(calls) * ROUNDS);
    return MPI_Finalize();
}
