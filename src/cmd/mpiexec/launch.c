/* An agent is this very mpiexec, at the same path on the other host. Its command line is the same for every job. */
#include "cmd/mpiexec/launch.h"

#include "base/error.h"
#include "base/text.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static struct words command;

const char *launch_name(void)
{
    if (options.launcher == LAUNCHER_FORK)
        return "the agent";
    return options.launcher_program ? options.launcher_program : launchers[options.launcher].program;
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

static void command_make(const char *host)
{
    /* Like GODWIT_CC, a launcher may bring options of its own. */
    if (strchr(launch_name(), '/') && !access(launch_name(), F_OK))
        words_add(&command, "%s", launch_name());
    else if (options.launcher != LAUNCHER_FORK)
        words_add_each(&command, launch_name());
    if (options.launcher == LAUNCHER_SLURM) {
        words_add_each(&command, "--nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none "
                                 "--mpi=none --unbuffered --quiet --export=ALL");
        words_add(&command, "--nodelist=%s", host);
    } else if (options.launcher != LAUNCHER_FORK) {
        if (!options.launcher_program)
            words_add_each(&command, launchers[options.launcher].options);
        words_add(&command, "%s", host);
    }
    words_add(&command, "%s",
              launchers[options.launcher].uses_shell ? shell_quote(prefix_find_command()) : prefix_find_command());
    words_add(&command, AGENT_OPTION);
}

/* Signals to the process group reach other hosts as messages, so they must not end the connection. ssh stays in the
 * group, where it can ask for a password, and respects their being ignored. srun does not. */
static _Noreturn void launcher_execute(const char *host, int pipes[TUNNEL_COUNT][2])
{
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, launch_stop_signal());
    for (int fd = 0; fd < TUNNEL_COUNT; fd++)
        dup2(pipes[fd][fd != TUNNEL_INPUT], fd);
    if (options.launcher == LAUNCHER_SLURM)
        setsid();
    else
        for (size_t i = 0; i < COUNT_OF(ignored); i++)
            signal(ignored[i], SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    command_make(host);
    /* The job's PATH finds the launcher. ssh then wants this login's variables, and srun the allocation's. */
    environ = environment_inherited();
    /* These would have srun label or redirect the streams that lead to the agent. */
    unsetenv("SLURM_LABELIO");
    unsetenv("SLURM_STDINMODE");
    unsetenv("SLURM_STDOUTMODE");
    execvpe(command.list[0], command.list, options.launcher == LAUNCHER_SLURM ? environ : environment_of_login());
    error_report("cannot run \"%s\": %s.", command.list[0], strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

pid_t launch_agent(const char *host, int ends[TUNNEL_COUNT])
{
    int pipes[TUNNEL_COUNT][2], opened = 0;

    while (opened < TUNNEL_COUNT && !pipe2(pipes[opened], O_CLOEXEC))
        opened++;
    pid_t pid = opened == TUNNEL_COUNT ? fork() : -1;
    if (!pid)
        launcher_execute(host, pipes);
    for (int fd = 0; fd < opened; fd++) {
        close(pipes[fd][fd != TUNNEL_INPUT]);
        ends[fd] = pipes[fd][fd == TUNNEL_INPUT];
        if (pid < 0)
            close(ends[fd]);
    }
    return pid;
}
