#include "cmd/mpiexec/canary.h"

#include "base/clock.h"
#include "base/program.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { START_DELAY = 50 * MILLISECOND }; /* which spares the shortest jobs its cost */

static pid_t pid;
static int link_socket = -1, killer;
static int64_t start_time = NEVER, death_time;

void canary_start(void)
{
    start_time = clock_now() + START_DELAY;
}

static void canary_spawn(void)
{
    static char *arguments[] = {"sh", "-c",
                                "trap '' USR1 USR2 ALRM TSTP; ulimit -c 0; printf %s $0 >/proc/self/comm; read -r word",
                                "godwit-canary", NULL};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return;
    link_socket = ends[0];
    if (program_start("/bin/sh", arguments, (char *[]){NULL}, (int[]){ends[1], ends[1], ends[1]}, 3, &pid))
        descriptor_close(&link_socket);
    close(ends[1]);
}

void canary_tell(int signal_number)
{
    killer = signal_number;
    death_time = clock_now();
}

static void canary_reap(void *unused)
{
    int status = 0;

    (void)unused;
    descriptor_close(&link_socket);
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (WIFSIGNALED(status))
        canary_tell(WTERMSIG(status));
}

void canary_watch(void)
{
    if (loop_due(start_time)) {
        start_time = NEVER;
        canary_spawn();
    }
    /* Asking for no event leaves only the hang-up. */
    loop_watch(link_socket, 0, canary_reap, NULL);
}

bool canary_has_seen(int signal_number)
{
    /* On a busy machine it may not have had its turn to die. */
    for (int64_t deadline = clock_now() + SECOND; link_socket >= 0 && clock_now() < deadline;) {
        char state = process_state(pid);

        if (state != 'R' && state != 'Z')
            break;
        if (poll(&(struct pollfd){.fd = link_socket}, 1, 1) > 0)
            canary_reap(NULL);
    }
    return killer == signal_number && clock_now() - death_time < SECOND;
}

void canary_stop(void)
{
    start_time = NEVER;
    /* If it has hung up, descendants_kill may have reaped it, and its id may be another's. */
    if (link_socket >= 0 && !poll(&(struct pollfd){.fd = link_socket}, 1, 0))
        kill(pid, SIGKILL);
    if (link_socket >= 0)
        canary_reap(NULL);
}
