/* The new connection takes the place of the rank's socket in the server until it ends. */
#include "cmd/mpiexec/rejoining.h"

#include "base/clock.h"
#include "base/text.h"
#include "boot/rejoin.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/server.h"

#include <errno.h>
#include <pthread.h>
#include <sys/random.h>
#include <unistd.h>

static int listener = -1;
static char *name;
static int *set_aside; /* by local rank: its own socket, or -1 */

static void listener_close(void)
{
    descriptor_close(&listener);
}

void rejoining_open(void)
{
    uint64_t number = (uint64_t)clock_now();
    struct sockaddr_un address;

    getrandom(&number, sizeof number, GRND_NONBLOCK);
    name = text_format("godwit-pmi-%llx", (unsigned long long)number);
    set_aside = memory_resize(NULL, (size_t)placement.own_count + 1, sizeof *set_aside);
    for (int i = 0; i < placement.own_count; i++)
        set_aside[i] = -1;
    listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Without it the job still runs, and a program that needs it says so. */
    if (bind(listener, (struct sockaddr *)&address, rejoin_address(name, REJOIN_SERVER, &address)) ||
        listen(listener, SOMAXCONN))
        listener_close();
    pthread_atfork(NULL, NULL, listener_close);
}

const char *rejoining_name(void)
{
    return name;
}

static int local_rank_of(const struct sockaddr_un *caller, socklen_t length)
{
    struct sockaddr_un address;

    for (int i = 0; i < placement.own_count; i++)
        if (rejoin_address(name, placement.own_ranks[i], &address) == length && !memcmp(&address, caller, length))
            return i;
    return NO_RANK;
}

static bool connection_install(int local_rank, int connection)
{
    struct client *client = &clients[placement.own_ranks[local_rank]];

    server_collect(placement.own_ranks[local_rank]);
    if (client->state != CLIENT_NEW && client->state != CLIENT_CLOSED)
        return false;
    if (set_aside[local_rank] < 0)
        set_aside[local_rank] = client->socket;
    else
        descriptor_close(&client->socket);
    client->socket = connection;
    setsockopt(connection, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    TEMP_FAILURE_RETRY(send(connection, "\n", 1, MSG_NOSIGNAL));
    return true;
}

static void caller_accept(void *unused)
{
    struct sockaddr_un caller;
    socklen_t length = sizeof caller;
    int connection = accept4(listener, (struct sockaddr *)&caller, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);
    int local_rank = connection >= 0 && rejoin_peer_is_own_user(connection) ? local_rank_of(&caller, length) : NO_RANK;

    (void)unused;
    /* With no descriptor left, the caller would wait for ever. */
    if (connection < 0 && (errno == EMFILE || errno == ENFILE))
        listener_close();
    if (local_rank == NO_RANK || !connection_install(local_rank, connection))
        descriptor_close(&connection);
}

void rejoining_watch(void)
{
    bool all_have_started = true;

    for (int i = 0; i < placement.own_count; i++) {
        struct client *client = &clients[placement.own_ranks[i]];

        all_have_started &= client->rank_pid != 0;
        if (client->socket < 0 && set_aside[i] >= 0) {
            client->socket = set_aside[i];
            set_aside[i] = -1;
        }
    }
    loop_watch(all_have_started ? listener : -1, POLLIN, caller_accept, NULL);
}
