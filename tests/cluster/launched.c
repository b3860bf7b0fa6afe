/* What any launcher must get right. Rank 0 prints the ranks' hosts. An argument adds one of the trials in main. */
#include "../mpi/check.h"

#include <signal.h>
#include <unistd.h>

static void ring_and_allreduce(void)
{
    int before = (rank + size - 1) % size, got = -1, sum = -1;

    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, before, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, before);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
}

static void nodes_are_hosts(void)
{
    char own[64] = "", hosts[size][sizeof own];
    int leader = rank, leaders[size];
    MPI_Comm node;

    gethostname(own, sizeof own - 1);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Bcast(&leader, 1, MPI_INT, 0, node);
    MPI_Comm_free(&node);
    MPI_Allgather(&leader, 1, MPI_INT, leaders, 1, MPI_INT, WORLD);
    MPI_Allgather(own, sizeof own, MPI_CHAR, hosts, sizeof own, MPI_CHAR, WORLD);
    for (int other = 0; other < size; other++) {
        CHECK_EQUAL(leaders[other] == leader, !strcmp(hosts[other], own));
        if (rank == 0)
            printf("%s%c", hosts[other], other == size - 1 ? '\n' : ' ');
    }
    fflush(stdout);
}

/* Were the signal open on a thread that MPI_Init started, it would kill the process. */
static void signals_are_the_programs(void)
{
    sigset_t set;
    int taken;

    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    kill(getpid(), SIGUSR1);
    sigwait(&set, &taken);
    CHECK_EQUAL(taken, SIGUSR1);
}

/* The others only wait meanwhile: libpmix 5.0.8 can hang its daemon if a rank ends while it fetches an address. */
static void last_rank_fails(bool aborts)
{
    if (rank < size - 1) {
        MPI_Send(NULL, 0, MPI_INT, size - 1, 1, WORLD);
        MPI_Recv(NULL, 0, MPI_INT, size - 1, 1, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    for (int other = 0; other < size - 1; other++)
        MPI_Recv(NULL, 0, MPI_INT, other, 1, WORLD, MPI_STATUS_IGNORE);
    if (aborts)
        MPI_Abort(WORLD, 7);
    raise(SIGKILL);
}

static void finalize(void)
{
    MPI_Finalize();
}

int main(int count, char **arguments)
{
    const char *trial = count > 1 ? arguments[1] : "";
    bool finalizes_at_exit = !strcmp(trial, "atexit");

    if (finalizes_at_exit)
        atexit(finalize);
    test_open(MPI_THREAD_SINGLE);
    signals_are_the_programs();
    ring_and_allreduce();
    if (!strcmp(trial, "abort") || !strcmp(trial, "crash"))
        last_rank_fails(!strcmp(trial, "abort"));
    nodes_are_hosts();
    if (!strcmp(trial, "child") && rank == 0)
        CHECK_EQUAL(system(arguments[2]), 0); /* NOLINT(cert-env33-c): the test gives a command line */
    if (!finalizes_at_exit)
        MPI_Finalize();
    return 0;
}
