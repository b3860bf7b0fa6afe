/* An agent is this very mpiexec, at the same path on the other host. Its command line holds nothing of the job. */
#include "cmd/mpiexec/launch.h"

#include "base/error.h"
#include "base/text.h"
#include "cmd/mpiexec/allocation.h"
#include "cmd/mpiexec/callback.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/srun.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct words command;

const char *launch_name(enum launcher_kind kind)
{
    if (kind == LAUNCHER_FORK)
        return "the agent";
    return options.launcher_program && kind == options.launcher ? options.launcher_program : launchers[kind].program;
}

/* srun needs a moment to cancel its step. */
int launch_stop_signal(void)
{
    return options.launcher == LAUNCHER_SLURM ? SIGTERM : SIGKILL;
}

/* Backslashes mean the same in sh, csh and fish. */
static char *shell_quote(const char *path)
{
    struct text quoted = {0};

    for (; *path; path++) {
        if (strchr(" \t!\"#$&'()*;<>?[\\]^`{|}~", *path))
            text_append(&quoted, "\\", 1);
        text_append(&quoted, *path == '\n' ? "'\n'" : path, *path == '\n' ? 3 : 1);
    }
    return quoted.bytes;
}

static void command_make(enum launcher_kind kind, const char *host, const char *ticket)
{
    const struct launcher_traits *traits = &launchers[kind];
    bool is_usual = launch_name(kind) == traits->program;
    const char *name = is_usual && launcher_locate(kind) ? launcher_locate(kind) : launch_name(kind);

    /* Like GODWIT_CC, a launcher may bring options of its own. */
    if (strchr(name, '/') && !access(name, F_OK))
        words_add(&command, "%s", name);
    else if (kind != LAUNCHER_FORK)
        words_add_each(&command, name);
    if (is_usual || kind != LAUNCHER_SSH)
        words_add_each(&command, traits->options);
    if (kind == LAUNCHER_FLUX)
        words_add(&command, "%d", allocation_find(host)->position);
    else if (kind != LAUNCHER_FORK)
        words_add(&command, kind == LAUNCHER_SLURM ? "--nodelist=%s" : "%s", host);
    words_add(&command, "%s", traits->uses_shell ? shell_quote(prefix_find_command()) : prefix_find_command());
    words_add(&command, AGENT_OPTION);
    if (ticket)
        words_add(&command, "%s", ticket);
}

/* Signals to the process group reach other hosts as messages, so they must not end the connection. ssh stays in the
 * group, where it can ask for a password, and respects their being ignored. The schedulers' commands do not. */
static _Noreturn void launcher_execute(enum launcher_kind kind, const char *host, const char *ticket,
                                       int pipes[TUNNEL_COUNT][2])
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, launch_stop_signal());
    for (int fd = 0; fd < TUNNEL_COUNT; fd++)
        dup2(pipes[fd][fd != TUNNEL_INPUT], fd);
    if (launchers[kind].node_variables)
        setsid();
    for (size_t i = 0; kind != LAUNCHER_SLURM && i < COUNT_OF(ignored); i++)
        signal(ignored[i], SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* The job's PATH finds the launcher. ssh then wants this login's variables, and a scheduler the allocation's. */
    environ = environment_inherited();
    command_make(kind, host, ticket);
    if (kind == LAUNCHER_SLURM)
        srun_environment_enter(host);
    if (ticket)
        putenv(callback_variable());
    execvpe(command.list[0], command.list, launchers[kind].node_variables ? environ : environment_of_login());
    error_report("cannot run \"%s\": %s.", command.list[0], strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

pid_t launch_agent(enum launcher_kind kind, const char *host, const char *ticket, int ends[TUNNEL_COUNT])
{
    int pipes[TUNNEL_COUNT][2], opened = 0;

    while (opened < TUNNEL_COUNT && !pipe2(pipes[opened], O_CLOEXEC))
        opened++;
    pid_t pid = opened == TUNNEL_COUNT ? fork() : -1;
    if (!pid)
        launcher_execute(kind, host, ticket, pipes);
    for (int fd = 0; fd < opened; fd++) {
        close(pipes[fd][fd != TUNNEL_INPUT]);
        ends[fd] = pipes[fd][fd == TUNNEL_INPUT];
        if (pid < 0)
            close(ends[fd]);
    }
    return pid;
}
