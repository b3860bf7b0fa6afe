/* Two ranks, for test_strangers.py. Before they have talked and again after, rank 0 prints the port of its endpoint and
 * waits for a line, while the test sends it packets. It must get only what rank 1 sends. */
#include "check.h"

#include <arpa/inet.h>

enum { MESSAGES = 4 };

static int own_port(void)
{
    int port = 0;

    for (int fd = 3; fd < 256; fd++) {
        struct sockaddr_in own = {0};
        int listens = 0, type = 0;

        getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
        getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
        getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own});
        if (own.sin_family == AF_INET && own.sin_port && (listens || type == SOCK_DGRAM)) {
            CHECK(!port && own.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
            port = ntohs(own.sin_port);
        }
    }
    CHECK(port);
    return port;
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    for (int visit = 0; visit < 2; visit++) {
        if (rank == 0) {
            printf("%d\n", own_port());
            fflush(stdout);
            CHECK_EQUAL(getchar(), '\n');
        }
        for (int i = 0; i < MESSAGES; i++) {
            int value = rank == 0 ? i : 0;

            if (rank == 1)
                MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            value += rank;
            MPI_Send(&value, 1, MPI_INT, !rank, 0, WORLD);
            if (rank == 0)
                MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            CHECK_EQUAL(value, i + 1);
        }
    }
    return MPI_Finalize();
}
