/* lost OPERATION cut|silent: rank 0 loses rank 1 with RDMA under way, for test_faults.py.
 *
 * Rank 1 is stopped, so that the operation cannot finish. Then the connection is cut, or is left to time out. Errors
 * return, and if one does the job's status is 3. */
#include "counters.h"
#include "outside.h"
#include "window.h"

#include <glob.h>
#include <sys/socket.h>

enum { LONG = 1 << 20 };

static char data[LONG];

static void peer_stop(void)
{
    char pattern[64], state[64];
    glob_t threads;

    kill(peers[1].pid, SIGSTOP);
    snprintf(pattern, sizeof pattern, "/proc/%d/task/*", peers[1].pid);
    CHECK(!glob(pattern, 0, NULL, &threads));
    for (size_t at = 0; at < threads.gl_pathc; at++)
        do
            thread_status((int)strtol(strrchr(threads.gl_pathv[at], '/') + 1, NULL, 10), "State:", state);
        while (*state != 'T');
    globfree(&threads);
}

static void sockets_cut(void)
{
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_storage peer = {0};

        if (!getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) && peer.ss_family != AF_UNIX)
            shutdown(fd, SHUT_RDWR);
    }
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */
static void lose_during(const char *operation, bool cuts, MPI_Win window)
{
    bool puts = !strcmp(operation, "put"), sends = !strcmp(operation, "send");
    struct counter accesses = counter_start(puts ? "remote_writes" : "remote_reads");
    MPI_Request request;

    if (puts)
        MPI_Rput(data, LONG, MPI_BYTE, 1, 0, LONG, MPI_BYTE, window, &request);
    else if (!strcmp(operation, "get"))
        MPI_Rget(data, LONG, MPI_BYTE, 1, 0, LONG, MPI_BYTE, window, &request);
    else if (sends)
        MPI_Isend(data, LONG, MPI_BYTE, 1, 2, WORLD, &request);
    else
        MPI_Irecv(data, LONG, MPI_BYTE, 1, 1, WORLD, &request);
    CHECK_EQUAL(counter_end(accesses), !sends);
    if (cuts)
        sockets_cut();
    errors_return(true);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_PROC_ABORTED);
    MPI_Abort(WORLD, 3);
}

int main(int count, char **arguments)
{
    MPI_Request request;

    CHECK(count == 3);
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    /* This makes the connection, where pairs begin on datagrams. */
    MPI_Sendrecv(data, LONG / 2, MPI_BYTE, !rank, 0, data + LONG / 2, LONG / 2, MPI_BYTE, !rank, 0, WORLD,
                 MPI_STATUS_IGNORE);

    /* A window would need the peer, and so end the job by itself. */
    bool is_one_sided = !strcmp(arguments[1], "put") || !strcmp(arguments[1], "get");
    MPI_Win window = is_one_sided ? window_open(CREATE, LONG).handle : MPI_WIN_NULL;

    if (rank == 1) {
        MPI_Isend(data, LONG, MPI_BYTE, 0, 1, WORLD, &request);
        for (;;)
            pause();
    }
    MPI_Probe(1, 1, WORLD, MPI_STATUS_IGNORE);
    if (is_one_sided) {
        MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    }
    peer_stop();
    lose_during(arguments[1], !strcmp(arguments[2], "cut"), window);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */
