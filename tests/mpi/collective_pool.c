/* Calls on several communicators and threads finish while others, which nobody reads yet, hold all that a rank may
 * publish.
 * run: 4 +threads
 * run: 7 TEST_MACHINE=1
 */
#include "check.h"
#include "counters.h"

#include <pthread.h>

enum { HELD = 40, COUNT = 16 << 10, THREADS = 3, ROUNDS = 4 };

struct worker {
    pthread_t thread;
    MPI_Comm comm;
    int index;
};

static void *reduce_and_gather(void *argument)
{
    const struct worker *worker = argument;
    int total = size * COUNT, *out = calloc(2 * (size_t)total + COUNT, sizeof *out), *in = out + total;
    int *share = in + total;

    for (int round = 0; round < ROUNDS; round++) {
        int first = worker->index * ROUNDS + round;

        for (int i = 0; i < total; i++)
            out[i] = first + i + rank;
        MPI_Reduce_scatter_block(out, share, COUNT, MPI_INT, MPI_SUM, worker->comm);
        MPI_Allgather(share, COUNT, MPI_INT, in, COUNT, MPI_INT, worker->comm);
        MPI_Allreduce(MPI_IN_PLACE, out, total, MPI_INT, MPI_SUM, worker->comm);
        for (int i = 0; i < total; i++)
            CHECK(in[i] == size * (first + i) + size * (size - 1) / 2 && out[i] == in[i]);
    }
    free(out);
    return NULL;
}

static void workers_run(void)
{
    struct worker workers[THREADS];

    for (int i = 0; i < THREADS; i++) {
        workers[i].index = i;
        MPI_Comm_dup(WORLD, &workers[i].comm);
        CHECK(pthread_create(&workers[i].thread, NULL, reduce_and_gather, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(workers[i].thread, NULL);
        MPI_Comm_free(&workers[i].comm);
    }
}

static int blocks[HELD][COUNT];

static void broadcasts_start(MPI_Comm comm, MPI_Request *requests)
{
    for (int call = 0; call < HELD; call++) {
        for (int i = 0; i < COUNT; i++)
            blocks[call][i] = rank == 0 ? call + i : -1;
        MPI_Ibcast(blocks[call], COUNT, MPI_INT, 0, comm, &requests[call]);
    }
}

int main(void)
{
    MPI_Request requests[HELD];
    MPI_Comm held;

    machine_pretend();
    test_open(MPI_THREAD_MULTIPLE);
    MPI_Comm_dup(WORLD, &held);
    if (rank == 0) {
        struct counter published = counter_start("published_messages");

        broadcasts_start(held, requests);

        long long messages = counter_end(published);

        /* The cap is 768 KiB. */
        CHECK(messages <= (long long)((768 << 10) / sizeof *blocks) * (size - 1));
        CHECK(messages > 0 || getenv("GODWIT_TRANSPORT") || getenv("TEST_NODES"));
    }
    workers_run();
    if (rank != 0)
        broadcasts_start(held, requests);
    MPI_Waitall(HELD, requests, MPI_STATUSES_IGNORE);
    for (int call = 0; call < HELD; call++)
        for (int i = 0; i < COUNT; i++)
            CHECK_EQUAL(blocks[call][i], call + i);
    workers_run();
    MPI_Comm_free(&held);
    return MPI_Finalize();
}
