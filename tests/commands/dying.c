/* Preloaded into an agent, this kills it as soon as it has killed TEST_KILLS processes. Its keeper is spared. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static pid_t agent;
static long kills_left;

__attribute__((constructor)) static void doom(void)
{
    const char *kills = getenv("TEST_KILLS");

    agent = getpid();
    kills_left = kills ? strtol(kills, NULL, 10) : 0;
    unsetenv("LD_PRELOAD");
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) int kill(pid_t pid, int number)
{
    int result = (int)syscall(SYS_kill, pid, number);

    if (number == SIGKILL && getpid() == agent && !--kills_left)
        raise(SIGKILL);
    return result;
}
