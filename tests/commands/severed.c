/* Links that fail, for test_losses.py. The first argument names the case. */
#include <mpi.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { LONG = 1 << 20 };

static char data[LONG];
static int rank;

static void expect_loss(const char *call, int code)
{
    if (code != MPI_ERR_PROC_ABORTED)
        printf("rank %d: %s gave %d\n", rank, call, code);
}

/* The process lives on, as when a cable is cut. */
static void sockets_cut(void)
{
    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_storage peer = {0};

        if (!getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) && peer.ss_family != AF_UNIX)
            shutdown(fd, SHUT_RDWR);
    }
}

/* Every rank has a connection to the last, which cuts them all or dies. */
static void lose_last_rank(const char *how)
{
    int size;

    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Alltoall(data, 1 << 14, MPI_CHAR, data + LONG / 2, 1 << 14, MPI_CHAR, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1 && !strcmp(how, "die"))
        raise(SIGKILL);
    if (rank == size - 1) {
        sockets_cut();
        pause();
    }
    MPI_Recv(data, 1, MPI_CHAR, size - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* Rank 0 has requests of every kind under way when the client dies, and makes more afterwards. */
static void outlive_client(MPI_Comm client, MPI_Comm both)
{
    MPI_Request requests[4];
    int flag, value = rank;

    if (rank == 0) {
        MPI_Irecv(data, 1, MPI_CHAR, 0, 1, client, &requests[0]);
        MPI_Irecv(data, 1, MPI_CHAR, MPI_ANY_SOURCE, 2, client, &requests[1]);
        MPI_Issend(data, 1, MPI_CHAR, 0, 3, client, &requests[2]);
        MPI_Isend(data, LONG, MPI_CHAR, 0, 4, client, &requests[3]);
        MPI_Probe(0, 5, client, MPI_STATUS_IGNORE);
        MPI_Send(NULL, 0, MPI_CHAR, 0, 0, client);
        for (int i = 0; i < 4; i++)
            expect_loss("MPI_Wait", MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        expect_loss("MPI_Recv of what was offered", MPI_Recv(data, LONG, MPI_CHAR, 0, 5, client, MPI_STATUS_IGNORE));
        expect_loss("MPI_Recv", MPI_Recv(data, 1, MPI_CHAR, 0, 6, client, MPI_STATUS_IGNORE));
        expect_loss("MPI_Send", MPI_Send(data, 1, MPI_CHAR, 0, 6, client));
        expect_loss("MPI_Probe", MPI_Probe(0, 6, client, MPI_STATUS_IGNORE));
        expect_loss("MPI_Iprobe", MPI_Iprobe(MPI_ANY_SOURCE, 6, client, &flag, MPI_STATUS_IGNORE));
    }
    /* Some ranks get these only by way of others. */
    expect_loss("MPI_Bcast", MPI_Bcast(&value, 1, MPI_INT, 0, client));
    expect_loss("MPI_Allreduce", MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, both));
    MPI_Ibarrier(both, requests);
    expect_loss("MPI_Ibarrier", MPI_Wait(requests, MPI_STATUS_IGNORE));
    MPI_Allreduce(&(int){1}, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%d ranks go on\n", value);
}

static void meet(bool is_server, bool has_window)
{
    char port[MPI_MAX_PORT_NAME] = "";
    MPI_Comm other, both;
    MPI_Request offer;
    MPI_Win window;

    if (is_server && rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("severed", MPI_INFO_NULL, port);
        puts("open");
        fflush(stdout);
    } else if (!is_server) {
        MPI_Lookup_name("severed", MPI_INFO_NULL, port);
    }
    (is_server ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other);
    MPI_Intercomm_merge(other, !is_server, &both);
    if (has_window)
        MPI_Win_create(NULL, 0, 1, MPI_INFO_NULL, both, &window);
    MPI_Barrier(both);
    MPI_Barrier(MPI_COMM_WORLD);
    if (!is_server) {
        MPI_Isend(data, LONG, MPI_CHAR, 0, 5, other, &offer);
        MPI_Recv(NULL, 0, MPI_CHAR, 0, 0, other, MPI_STATUS_IGNORE); /* NOLINT(clang-analyzer-optin.mpi.MPI-Checker) */
        raise(SIGKILL);
    }
    MPI_Comm_set_errhandler(other, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(both, MPI_ERRORS_RETURN);
    outlive_client(other, both);
    MPI_Comm_free(&both);
    MPI_Comm_free(&other);
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(arguments[1], "serve") || !strcmp(arguments[1], "call"))
        meet(!strcmp(arguments[1], "serve"), count > 2);
    else
        lose_last_rank(arguments[1]);
    MPI_Finalize();
    return 0;
}
