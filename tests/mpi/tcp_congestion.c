/*
 * A connection inside a host uses Reno, whatever the system's default.
 *
 * run: 2 GODWIT_TRANSPORT=tcp
 */
#include "check.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

enum { DESCRIPTORS = 256 };

static int reno_connections(void)
{
    int found = 0;

    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++) {
        struct sockaddr_in6 peer;
        char name[32] = "";

        found += getpeername(descriptor, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) == 0 &&
                 getsockopt(descriptor, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1}) == 0 &&
                 !strcmp(name, "reno");
    }
    return found;
}

int main(void)
{
    const char *transport = getenv("GODWIT_TRANSPORT");

    test_open(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    if (transport && !strcmp(transport, "tcp"))
        CHECK(reno_connections() > 0);
    MPI_Barrier(WORLD);
    return MPI_Finalize();
}
