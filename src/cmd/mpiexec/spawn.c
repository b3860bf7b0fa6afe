/* A rank stays in mpiexec's process group, and rank 0 simply inherits standard input. So a terminal treats the job like
 * any other command: Ctrl-C, Ctrl-Z, background jobs and password prompts need no relay, and input that no rank reads
 * stays unread. */
#include "cmd/mpiexec/spawn.h"

#include "base/error.h"
#include "base/text.h"
#include "boot/family.h"
#include "boot/inquiry.h"
#include "boot/lifeline.h"
#include "boot/rejoin.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/logs.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/readers.h"
#include "cmd/mpiexec/rejoining.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* Shell scripts use the descriptors up to 9 for their own redirections. */
enum { LOWEST_PMI_FD = 10, SPARE_DESCRIPTORS = 16, AGENT_DESCRIPTORS = 8 };

static struct rlimit inherited_limit;

int spawn_channel_count(void)
{
    return output_parts_errors() ? CHANNEL_COUNT : CHANNEL_ERRORS;
}

int spawn_prepare(int agents)
{
    int each = spawn_channel_count() + logs_take(false) + logs_take(true) + 2 * readers_need_copies();
    int needed = placement.own_count * each + agents * AGENT_DESCRIPTORS + SPARE_DESCRIPTORS;

    getrlimit(RLIMIT_NOFILE, &inherited_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){inherited_limit.rlim_max, inherited_limit.rlim_max});
    if ((rlim_t)needed > inherited_limit.rlim_max)
        return FAIL(ERR_OTHER,
                    "%d ranks need %d open files, and the limit is %d. Raise it (ulimit -Hn), or ask for fewer.",
                    placement.own_count, needed, (int)inherited_limit.rlim_max);
    TRY(readers_open());
    return logs_open();
}

/* Output that is bound for a terminal goes through one, so that the rank's C library writes each line at once. */
static bool terminal_open(struct screen screen, int ends[2])
{
    struct winsize window = {.ws_row = (unsigned short)screen.rows, .ws_col = (unsigned short)screen.columns};
    struct termios modes;

    if (!screen.is_terminal || openpty(&ends[0], &ends[1], NULL, NULL, &window))
        return false;
    tcgetattr(ends[1], &modes);
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    fcntl(ends[0], F_SETFD, FD_CLOEXEC);
    fcntl(ends[1], F_SETFD, FD_CLOEXEC);
    return true;
}

/* The first end is mpiexec's, and the second the rank's. */
static bool channel_open(int channel, int ends[2])
{
    if (channel != CHANNEL_PMI)
        return terminal_open(output_screen(channel == CHANNEL_ERRORS), ends) || !pipe2(ends, O_CLOEXEC);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return false;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
    int low = ends[1];
    ends[1] = fcntl(low, F_DUPFD, LOWEST_PMI_FD);
    close(low);
    return ends[1] >= 0;
}

static PRINTF(2, 3) void variable_set(const char *name, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *value = text_format_list(format, arguments);
    va_end(arguments);
    setenv(name, value, true);
    free(value);
}

/* Scripts choose GPUs and files by these, under the names of their own MPI. */
static void place_variables_set(int rank)
{
    const struct {
        int value;
        const char *names[8];
    } variables[] = {
        {rank, {"PMI_RANK", "OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PALS_RANKID"}},
        {placement.ranks, {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE"}},
        {placement.places[rank].local_rank,
         {"MPI_LOCALRANKID", "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
          "MVP_COMM_WORLD_LOCAL_RANK", "PMI_LOCAL_RANK", "PALS_LOCAL_RANKID"}},
        {placement.own_count,
         {"MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE", "MV2_COMM_WORLD_LOCAL_SIZE", "PMI_LOCAL_SIZE"}},
    };

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        for (const char *const *name = variables[i].names; *name; name++)
            variable_set(*name, "%d", variables[i].value);
}

static void gpus_set(int first)
{
    struct text list = {0};

    text_print(&list, "%d", first);
    for (int i = 1; i < options.gpus_each; i++)
        text_print(&list, ",%d", first + i);
    setenv("CUDA_VISIBLE_DEVICES", list.bytes, true);
    free(list.bytes);
}

static void variables_set(int rank, int pmi_socket)
{
    static const struct program *entered;
    const struct program *program = placement.places[rank].program;
    struct stat status = {0};

    if (program != entered)
        environment_enter(entered = program);
    fstat(pmi_socket, &status);
    variable_set("PMI_FD", "%d", pmi_socket);
    setenv(REJOIN_VARIABLE, rejoining_name(), true);
    unsetenv("PMIX_RANK"); /* so that the library can tell a PMIx launcher that the rank starts */
    variable_set(FAMILY_KEEPER, "%d", getpid());
    place_variables_set(rank);
    if (options.gpus_each)
        gpus_set(placement.places[rank].local_rank * options.gpus_each);
    if (options.launcher == LAUNCHER_FORK)
        variable_set("PMI_GODWIT_MACHINE_RANKS", "%d", placement.ranks);
    else
        unsetenv("PMI_GODWIT_MACHINE_RANKS");
    if (options.shows_stats)
        setenv(INQUIRY_STATS_VARIABLE, "1", true);
    else
        unsetenv(INQUIRY_STATS_VARIABLE);
    variable_set("PMI_GODWIT", "%llu %d %d %s", (unsigned long long)status.st_ino, (int)(program - options.programs),
                 placement.universe_size, placement.mapping);
}

/* Returns the rank's end, or -1. The keeper's stays open for as long as it lives. */
static int lifeline_open(void)
{
    static char variable[LIFELINE_TEXT_BYTES];
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return -1;
    int end = fcntl(ends[1], F_DUPFD, LOWEST_PMI_FD);
    close(ends[1]);
    lifeline_describe(end, end, variable);
    putenv(variable);
    return end;
}

/* Runs in the child of a vfork, so it may only make system calls. It returns the step that failed. */
static enum spawn_step child_execute(int rank, int input, int output, int errors)
{
    const struct place *place = &placement.places[rank];
    char **arguments = place->program->arguments;
    sigset_t none;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (dup2(output, STDOUT_FILENO) < 0 || dup2(errors, STDERR_FILENO) < 0 ||
        (input != STDIN_FILENO && dup2(input < 0 ? open("/dev/null", O_RDONLY | O_CLOEXEC) : input, STDIN_FILENO) < 0))
        return SPAWN_CREATE;
    if (place->cpus && sched_setaffinity(0, place->cpus_bytes, place->cpus))
        return SPAWN_BIND;
    if (place->program->folder && chdir(place->program->folder))
        return SPAWN_ENTER;
    setrlimit(RLIMIT_NOFILE, &inherited_limit);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(arguments[0], arguments);
    /* A bare name that is not on PATH may be in the working folder. */
    execv(arguments[0], arguments);
    return SPAWN_EXECUTE;
}

static struct spawn_result child_start(int rank, int output, int errors)
{
    /* The child shares this memory until it executes, which is how it reports a failure. */
    static volatile struct spawn_result result;

    int input = readers_need_copies() ? readers_take_end(rank) : readers_include(rank) ? STDIN_FILENO : -1;

    result.cause = 0;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid <= 0) {
        result.step = pid ? SPAWN_CREATE : child_execute(rank, input, output, errors);
        result.cause = errno;
        if (!pid)
            _exit(STATUS_NOT_FOUND);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    result.pid = result.cause ? -1 : pid;
    if (input > STDIN_FILENO)
        close(input);
    return result;
}

struct spawn_result spawn_rank(int rank, int channels[CHANNEL_COUNT])
{
    int ends[CHANNEL_COUNT][2] = {0}, count = spawn_channel_count(), opened = 0;

    while (opened < count && channel_open(opened, ends[opened]))
        opened++;
    struct spawn_result result = {.pid = -1, .step = SPAWN_CREATE, .cause = errno};
    if (opened == count) {
        variables_set(rank, ends[CHANNEL_PMI][1]);
        int lifeline = lifeline_open();
        result = child_start(rank, ends[CHANNEL_OUTPUT][1], ends[count - 1][1]);
        close(lifeline);
    }
    for (int i = 0; i < opened; i++) {
        channels[i] = ends[i][0];
        close(ends[i][1]);
        if (result.pid < 0)
            close(ends[i][0]);
    }
    return result;
}
