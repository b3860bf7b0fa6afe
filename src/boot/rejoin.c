#include "boot/rejoin.h"

#include "base/descriptor.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

socklen_t rejoin_address(const char *name, int rank, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
                       (size_t)snprintf(address->sun_path + 1, sizeof address->sun_path - 1, "%.64s.%d", name, rank));
}

bool rejoin_peer_is_own_user(int connection)
{
    struct ucred peer;

    return !getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) && peer.uid == geteuid();
}

int rejoin_connect(int rank)
{
    const char *name = getenv(REJOIN_VARIABLE);
    struct sockaddr_un address;
    int fd = name && rank >= 0 ? AVOIDING_STDIO(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) : -1;

    if (fd < 0 ||
        (!bind(fd, (struct sockaddr *)&address, rejoin_address(name, rank, &address)) &&
         !TEMP_FAILURE_RETRY(connect(fd, (struct sockaddr *)&address, rejoin_address(name, REJOIN_SERVER, &address))) &&
         rejoin_peer_is_own_user(fd) && TEMP_FAILURE_RETRY(read(fd, &(char){0}, 1)) == 1))
        return fd;
    close(fd);
    return -1;
}
