/* unconnected unreachable|refused|unanswered: connections fail in that way, and datagrams carry everything. For
 * test_faults.py. A call that is refused or unanswered goes to a socket of this process's own. */
#include "counters.h"
#include "window.h"

#include <arpa/inet.h>
#include <errno.h>

enum { LONG = 100 << 10 };

static const char *manner;
static struct sockaddr_in dead_end;
static char out[LONG], in[LONG];

/* The provider calls this. The C library declares it with other names and a union. */
__attribute__((visibility("default"))) int misconnect(int fd, const struct sockaddr *address,
                                                      socklen_t bytes) __asm__("connect");

int misconnect(int fd, const struct sockaddr *address, socklen_t bytes)
{
    if (!dead_end.sin_port || address->sa_family != AF_INET)
        return (int)syscall(SYS_connect, fd, address, bytes);
    if (strcmp(manner, "unreachable") != 0)
        return (int)syscall(SYS_connect, fd, &dead_end, sizeof dead_end);
    errno = ENETUNREACH;
    return -1;
}

static void dead_end_open(void)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);

    CHECK(fd >= 0 && !bind(fd, (struct sockaddr *)&own, sizeof own));
    CHECK(strcmp(manner, "unanswered") != 0 || !listen(fd, 8));
    CHECK(!getsockname(fd, (struct sockaddr *)&dead_end, &(socklen_t){sizeof dead_end}));
}

static void send_long(int sender)
{
    memset(out, 1 + sender, LONG);
    if (rank == sender)
        MPI_Send(out, LONG, MPI_BYTE, !rank, 0, WORLD);
    else
        MPI_Recv(in, LONG, MPI_BYTE, sender, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK(rank == sender || !memcmp(in, out, LONG));
}

static void put_and_get(void)
{
    struct window window = window_open(CREATE, LONG);

    memset(out, 3 + rank, LONG);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !rank, 0, window.handle);
    MPI_Put(out, LONG, MPI_BYTE, !rank, 0, LONG, MPI_BYTE, window.handle);
    MPI_Win_flush(!rank, window.handle);
    MPI_Get(in, LONG, MPI_BYTE, !rank, 0, LONG, MPI_BYTE, window.handle);
    MPI_Win_unlock(!rank, window.handle);
    CHECK(!memcmp(in, out, LONG));
    window_close(&window);
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    manner = arguments[1];
    test_open(MPI_THREAD_SINGLE);
    dead_end_open();
    MPI_Barrier(WORLD);

    struct counter connections = counter_start("upgraded_connections");

    send_long(0);
    send_long(1);
    put_and_get();
    CHECK_EQUAL(counter_end(connections), 0);
    return MPI_Finalize();
}
