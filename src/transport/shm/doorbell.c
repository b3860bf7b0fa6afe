#include "transport/shm/doorbell.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/futex.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int doorbell_open(struct doorbell *doorbell, int *end)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;

    /* Binding to no name makes the kernel choose a free one, of five digits. */
    *end = AVOIDING_STDIO(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (*end < 0 || bind(*end, (struct sockaddr *)&address, sizeof address.sun_family) != 0 ||
        getsockname(*end, (struct sockaddr *)&address, &size) != 0)
        return FAIL(ERR_OTHER, "cannot make a socket to be woken by: %s. Check ulimit -n.", strerror(errno));
    memcpy(doorbell->socket_name, address.sun_path + 1, sizeof doorbell->socket_name - 1);
    return OK;
}

static bool ring_from(int end, const struct sockaddr_un *address, socklen_t size)
{
    return TEMP_FAILURE_RETRY(sendto(end, "", 1, MSG_NOSIGNAL, (const struct sockaddr *)address, size)) >= 0;
}

void doorbell_ring(struct doorbell *doorbell, int end)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(doorbell->socket_name);

    if (!length) {
        futex_wake(&doorbell->word);
        return;
    }
    memcpy(address.sun_path + 1, doorbell->socket_name, length);

    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);

    if (end >= 0 && (ring_from(end, &address, size) || errno != EAGAIN))
        return;
    /* Unheard rings count against the socket that sent them, whichever doorbells they wait at. A fresh one is refused
     * only by a doorbell that is full, and so readable. */
    end = AVOIDING_STDIO(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    ring_from(end, &address, size);
    close(end);
}

void doorbell_clear(int end)
{
    char ring;

    /* Bounded, so that a flood cannot keep the sleeper here. */
    for (int rings = 0; rings < 16 && recv(end, &ring, 1, 0) >= 0;)
        rings++;
}
