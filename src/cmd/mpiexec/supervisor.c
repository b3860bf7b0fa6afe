/* The supervisor decides when the job has failed, says why, and ends it.
 *
 * Ending takes at most three steps: a signal that processes may catch, SIGKILL after GRACE, and dropping any output
 * that a stalled reader has not taken after READER_PATIENCE. Only the first cause is reported, and it sets the exit
 * status, since later ones are its consequences. */
#include "cmd/mpiexec/supervisor.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "cmd/mpiexec/keeper.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/server.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE = SECOND,
    READER_PATIENCE = 3 * (SECOND / 2),
    STATUS_PATIENCE = SECOND / 2, /* for the exit status of a rank whose MPI process has vanished */
    NO_RANK = -1,
};

static bool *rank_has_ended;
static int ended_count, exit_status, fatal_signal, signal_fd, keeper_fd;
static int64_t timeout_time = NEVER, ending_time = NEVER, kill_time = NEVER;
static bool hurried; /* the end was asked for, so even a reader that is only slow is not waited for */

static PRINTF(2, 0) void note_add(int rank, const char *format, va_list arguments)
{
    char line[2 * PATH_MAX] = "godwit: ", host[HOST_NAME_MAX + 1] = "";

    if (rank != NO_RANK) {
        output_collect(rank);
        gethostname(host, sizeof host - 1);
        snprintf(line, sizeof line, "godwit: rank %d on %s ", rank, host);
    }
    vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);
    output_note(line);
}

static PRINTF(2, 3) void note(int rank, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    note_add(rank, format, arguments);
    va_end(arguments);
}

static bool job_is_ending(void)
{
    return ending_time != NEVER;
}

/* `signal_number` is 0 if the processes have had their signal already. */
static void job_end(int status, int signal_number)
{
    if (job_is_ending())
        return;
    if (!exit_status)
        exit_status = status;
    ending_time = clock_now();
    kill_time = MIN(kill_time, ending_time + GRACE);
    if (signal_number)
        keeper_signal(signal_number, true);
}

static PRINTF(3, 4) void job_fail(int status, int rank, const char *format, ...)
{
    va_list arguments;

    if (job_is_ending())
        return;
    va_start(arguments, format);
    note_add(rank, format, arguments);
    va_end(arguments);
    job_end(status, SIGTERM);
}

static void start_failure_report(int rank, struct spawn_result result)
{
    const struct program *program = placement.places[rank].program;
    const char *cause = strerror(result.cause), *name = program->arguments[0];

    if (result.step == SPAWN_CREATE)
        job_fail(1, rank, "cannot be started: %s. Ask for fewer ranks, or raise ulimit -u and ulimit -n.", cause);
    else if (result.step == SPAWN_BIND)
        job_fail(1, rank, "cannot be bound to its CPUs: %s. Use --bind-to none.", cause);
    else if (result.step == SPAWN_ENTER)
        job_fail(1, rank, "cannot enter %s: %s. Check -wdir.", program->folder, cause);
    else if (result.cause == ENOENT || result.cause == ENOTDIR)
        job_fail(STATUS_NOT_FOUND, NO_RANK,
                 "cannot find the program \"%s\", or its interpreter. Check the name and PATH.", name);
    else
        job_fail(STATUS_CANNOT_RUN, NO_RANK, "cannot run \"%s\": %s. Check that it is an executable file.", name,
                 cause);
}

static void client_judge(int rank)
{
    const struct client *client = &clients[rank];

    if (client->state == CLIENT_ABORTED)
        job_fail(pmi_abort_status(client->abort_code), rank, "aborted the job with code %d.", client->abort_code);
    else if (client->state == CLIENT_GARBLED)
        job_fail(1, rank,
                 "sent mpiexec something that is no PMI-1 request it serves. Leave PMI_FD to the MPI library.");
}

static void exit_judge(int rank, int status)
{
    int code = WEXITSTATUS(status), killer = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

    server_collect(rank);
    client_judge(rank);
    /* As in any pipeline, a reader that has seen enough needs no explanation. */
    if (output_failure() == EPIPE && (killer == SIGPIPE || code == STATUS_SIGNAL + SIGPIPE))
        job_end(STATUS_SIGNAL + SIGPIPE, SIGTERM);
    else if (killer)
        job_fail(STATUS_SIGNAL + killer, rank, "was killed by signal %d (%s)%s.", killer, strsignal(killer),
                 WCOREDUMP(status) ? " and dumped core" : "");
    else if (clients[rank].state == CLIENT_OPEN)
        job_fail(code ? code : 1, rank, "exited with status %d without calling MPI_Finalize.", code);
    else if (code && clients[rank].state == CLIENT_NEW)
        job_fail(code, rank, "exited with status %d.", code);
    else if (code && !exit_status && !job_is_ending()) {
        /* Nobody can be waiting for this rank, so the others may finish. */
        exit_status = code;
        note(rank, "exited with status %d after MPI_Finalize.", code);
    }
}

/* Looks for ranks that others would wait for in vain. */
static void ranks_judge(void)
{
    bool any_opened = false, any_in_barrier = false;

    for (int rank = 0; rank < placement.ranks; rank++) {
        const struct client *client = &clients[rank];

        client_judge(rank);
        if (client->lost_time && !job_is_ending() && loop_due(client->lost_time + STATUS_PATIENCE))
            job_fail(1, rank, "lost its MPI process (%d), which did not call MPI_Finalize.", client->opener_pid);
        any_opened |= client->state != CLIENT_NEW;
        any_in_barrier |= client->in_barrier;
    }
    for (int rank = 0; rank < placement.ranks; rank++) {
        if (rank_has_ended[rank] && clients[rank].state == CLIENT_NEW && any_opened)
            job_fail(1, rank,
                     "exited without calling MPI_Init, which other ranks have called. Call it on all or none.");
        else if (rank_has_ended[rank] && any_in_barrier && !clients[rank].in_barrier)
            job_fail(1, rank, "has exited, but other ranks wait for it to open MPI again.");
    }
}

/* Lets a signal that mpiexec has caught take its usual effect. */
static void signal_suffer(int number)
{
    sigset_t only;

    sigemptyset(&only);
    sigaddset(&only, number);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The terminal sends its keys' signals to the whole process group, which holds the ranks too. */
static void signal_handle(int number, bool from_kernel)
{
    bool from_terminal = from_kernel && (number == SIGINT || number == SIGQUIT || number == SIGTSTP);
    struct sigaction inherited;

    /* Whoever made mpiexec ignore a hangup or a key, as nohup does, meant it. */
    sigaction(number, NULL, &inherited);
    if (inherited.sa_handler == SIG_IGN && (from_terminal || number == SIGHUP))
        return;
    if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM) {
        keeper_signal(number, false);
    } else if (number == SIGTSTP || number == SIGCONT) {
        if (!from_terminal)
            keeper_signal(number, true);
        if (number == SIGTSTP)
            signal_suffer(SIGTSTP);
    } else {
        if (!job_is_ending())
            note(NO_RANK, "mpiexec got signal %d (%s), and ends the job.", number, strsignal(number));
        job_end(STATUS_SIGNAL + number, from_terminal ? 0 : number);
        fatal_signal = number;
        hurried = true;
    }
}

static void signals_read(void *unused)
{
    struct signalfd_siginfo signal;

    (void)unused;
    while (read(signal_fd, &signal, sizeof signal) > 0)
        signal_handle((int)signal.ssi_signo, signal.ssi_code == SI_KERNEL);
}

static void signals_take_over(void)
{
    static const int handled[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGTSTP, SIGCONT};
    sigset_t signals;

    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT_OF(handled); i++)
        sigaddset(&signals, handled[i]);
    signal_fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    /* Blocking these, unlike ignoring them, is easy to undo for the ranks. */
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &signals, NULL);
}

static void events_read(void *unused)
{
    struct keeper_event event;

    while (keeper_fd >= 0 && keeper_receive(&event))
        switch (event.kind) {
        case RANK_STARTED:
            server_add(event.rank, event.spawn.pid, event.channels[CHANNEL_PMI]);
            output_add(event.rank, event.channels[CHANNEL_OUTPUT], event.channels[CHANNEL_ERRORS]);
            break;
        case RANK_NOT_STARTED:
            start_failure_report(event.rank, event.spawn);
            break;
        case RANK_ENDED:
            /* A signal to the whole group is the cause, and this death only its effect. */
            if (event.status)
                signals_read(unused);
            exit_judge(event.rank, event.status);
            rank_has_ended[event.rank] = true;
            /* What the ranks leave running, such as a compressor on their output, gets time to finish. */
            if (++ended_count == placement.ranks && !job_is_ending())
                kill_time = clock_now() + GRACE;
            break;
        case KEEPER_ENDED:
            if (ended_count < placement.ranks)
                job_fail(1, NO_RANK, "the job's godwit-keeper process died, and the ranks with it.");
            keeper_fd = -1;
            output_finish();
            break;
        }
}

static void deadlines_check(void)
{
    if (loop_due(timeout_time)) {
        job_fail(STATUS_TIMEOUT, NO_RANK, "the job has reached its --timeout of %g seconds.", options.timeout);
        timeout_time = NEVER;
        hurried = true;
    }
    if (keeper_fd >= 0 && loop_due(kill_time)) {
        if (!job_is_ending())
            note(NO_RANK, "the ranks have ended, so the processes that they left running are killed.");
        keeper_kill();
        kill_time = NEVER;
    }
}

/* Whether output is left that is worth waiting for. */
static bool output_check(void)
{
    bool left = output_advance();

    if (output_failure() && output_failure() != EPIPE && !job_is_ending()) {
        job_fail(1, NO_RANK, "cannot write the job's output: %s.", strerror(output_failure()));
        deadlines_check();
        left = output_advance();
    }
    if (!left || !job_is_ending() || keeper_fd >= 0)
        return left;
    int64_t last_write = hurried ? 0 : output_last_write();
    return !loop_due(MAX(ending_time, last_write) + READER_PATIENCE);
}

int supervisor_run(void)
{
    rank_has_ended = memory_zeroed((size_t)placement.ranks, sizeof *rank_has_ended);
    signals_take_over();
    if (keeper_start(&keeper_fd)) {
        error_report("%s", error_explanation());
        return 1;
    }
    server_open();
    if (options.timeout > 0)
        timeout_time = clock_now() + (int64_t)(options.timeout * SECOND);
    for (;;) {
        loop_watch(signal_fd, POLLIN, signals_read, NULL);
        loop_watch(keeper_fd, POLLIN, events_read, NULL);
        server_watch();
        ranks_judge();
        deadlines_check();
        if (!output_check() && keeper_fd < 0)
            break;
        loop_wait();
    }
    /* A shell stops its script on Ctrl-C only if the command died of it. */
    if (fatal_signal) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal_suffer(fatal_signal);
    }
    return exit_status;
}
