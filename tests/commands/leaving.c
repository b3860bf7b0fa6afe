/* Opens and closes MPI, and leaves, as its arguments say in turn. Rank 0 stays until the others have had time to be
 * missed, and prints "finished". */
#include "../mpi/check.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static MPI_Session session;
static MPI_Comm comm;

static void session_open(void)
{
    MPI_Group group;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "leaving", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
}

static void session_close(void)
{
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

/* This needs the addresses of peers that MPI_Finalize has not spoken to. */
static void all_greet(void)
{
    for (int distance = 1; distance < size; distance++) {
        int from = (rank + size - distance) % size, got = -1;

        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + distance) % size, 0, &got, 1, MPI_INT, from, 0, comm,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, from);
    }
}

/* Only the odd ranks close MPI in between. */
static void uneven_sessions(void)
{
    MPI_Session outer = MPI_SESSION_NULL;

    session_open();
    if (rank % 2 == 0)
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &outer);
    session_close();
    session_open();
    all_greet();
    session_close();
    if (outer != MPI_SESSION_NULL)
        MPI_Session_finalize(&outer);
}

/* All wait for the last rank, whose neighbour shares its node and so has no connection to lose. */
static void last_rank_fails(const char *how)
{
    session_open();
    all_greet();
    MPI_Barrier(comm);
    if (rank < size - 1)
        MPI_Recv(NULL, 0, MPI_INT, size - 1, 1, comm, MPI_STATUS_IGNORE);
    if (!strcmp(how, "abort"))
        MPI_Abort(comm, 7);
    if (!strcmp(how, "crash"))
        raise(SIGKILL);
    exit(3);
}

static void step_take(const char *step)
{
    if (!strcmp(step, "world")) {
        test_open(MPI_THREAD_SINGLE);
        MPI_Finalize();
    } else if (!strcmp(step, "session")) {
        session_open();
        all_greet();
        session_close();
    } else if (!strcmp(step, "uneven")) {
        uneven_sessions();
    } else if (!strcmp(step, "abort") || !strcmp(step, "exit") || !strcmp(step, "crash")) {
        last_rank_fails(step);
    } else if (rank && !strcmp(step, "_exit")) {
        _exit(0);
    } else if (rank && !strcmp(step, "exec")) {
        execlp("true", "true", NULL);
    }
}

int main(int count, char **arguments)
{
    for (int i = 1; i < count; i++)
        step_take(arguments[i]);
    CHECK_EQUAL(wait(NULL), -1);
    if (rank == 0) {
        usleep(300000);
        puts("finished");
    }
    return 0;
}
