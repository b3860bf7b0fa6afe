/* Threads that make communicators at the same time, each from a parent of its own or under a tag of its own.
 * run: 3 +threads */
#include "members.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 10 };

struct worker {
    pthread_t thread;
    MPI_Comm parent;
    int tag;
};

static void *construct(void *argument)
{
    const struct worker *worker = argument;
    struct members everyone = members_from(0, size, 1);
    MPI_Group group = members_group(everyone);
    MPI_Comm made, half;
    MPI_Request request;

    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm_dup(worker->parent, &made);
        expect_members(made, everyone);
        MPI_Comm_idup(worker->parent, &made, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        expect_members(made, everyone);
        MPI_Comm_create_group(WORLD, group, worker->tag, &made);
        expect_members(made, everyone);
        MPI_Comm_split(worker->parent, rank % 2, 0, &half);
        /* This is the tag that the next thread gives MPI_Comm_create_group, and the two must not meet. */
        MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, (worker->tag + 1) % THREADS, &made);
        expect_sides(made, members_from(rank % 2, size, 2), members_from(1 - rank % 2, size, 2));
        MPI_Comm_free(&half);
    }
    MPI_Group_free(&group);
    return NULL;
}

int main(void)
{
    struct worker workers[THREADS];

    test_open(MPI_THREAD_MULTIPLE);
    for (int i = 0; i < THREADS; i++) {
        workers[i].tag = i;
        MPI_Comm_dup(WORLD, &workers[i].parent);
        CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, construct, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK_EQUAL(pthread_join(workers[i].thread, NULL), 0);
        MPI_Comm_free(&workers[i].parent);
    }
    return MPI_Finalize();
}
