/* The supervisor decides when the job has failed, says why, and ends it.
 *
 * After the steps of ending.h, it drops any output that a stalled reader has not taken after READER_PATIENCE. Only the
 * first cause is reported, and it sets the exit status, since later ones are its consequences.
 *
 * An agent judges its own ranks, but reports a failure to mpiexec and ends them only when told to. So what its ending
 * does to ranks elsewhere cannot overtake the cause. */
#include "cmd/mpiexec/supervisor.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "boot/names.h"
#include "cmd/mpiexec/blame.h"
#include "cmd/mpiexec/canary.h"
#include "cmd/mpiexec/ending.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/family.h"
#include "cmd/mpiexec/foreign.h"
#include "cmd/mpiexec/inquiry.h"
#include "cmd/mpiexec/keeper.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/readers.h"
#include "cmd/mpiexec/rejoining.h"
#include "cmd/mpiexec/server.h"
#include "cmd/mpiexec/summary.h"
#include "cmd/mpiexec/tree.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READER_PATIENCE = 3 * (SECOND / 2),
    STATUS_PATIENCE = SECOND / 2, /* for the exit status of a rank whose MPI process has vanished */
    NOTE_LIMIT = 2 * PATH_MAX,
};

static bool *rank_has_ended;
static int started_count, ended_count, exit_status, fatal_signal, signal_fd, keeper_fd = -1;
static int64_t timeout_time = NEVER, quiet_time; /* the latter is when the last process of a job that wound up ended */
static bool hurried; /* the end was asked for, so even a reader that is only slow is not waited for */

static bool has_reported, has_timed_out;
static char verdict[NOTE_LIMIT]; /* it waits for the other hosts' last words */

static PRINTF(3, 0) void note_format(char text[NOTE_LIMIT], int rank, const char *format, va_list arguments)
{
    int length = rank == NO_RANK
                     ? 0
                     : snprintf(text, NOTE_LIMIT, "rank %d on %s ", rank, placement.names[placement.places[rank].node]);

    vsnprintf(text + length, (size_t)(NOTE_LIMIT - length), format, arguments);
}

static PRINTF(2, 3) void note(int rank, const char *format, ...)
{
    char line[sizeof "godwit: spawned job: " + NOTE_LIMIT];
    va_list arguments;

    sprintf(line, "godwit: %s", family_is_spawned() ? "spawned job: " : "");
    va_start(arguments, format);
    note_format(line + strlen(line), rank, format, arguments);
    va_end(arguments);
    output_collect();
    output_note(line);
}

static void verdict_show(void)
{
    static bool has_shown_stats;

    if (options.shows_stats && !has_shown_stats && tree_is_root() && keeper_fd < 0 && tree_is_empty()) {
        summary_print();
        has_shown_stats = true;
    }
    if (!*verdict || !tree_is_empty())
        return;
    note(NO_RANK, "%s", verdict);
    *verdict = '\0';
}

static void job_end(int signal_number)
{
    ending_begin(signal_number);
    tree_send((struct message){MESSAGE_END, .number = signal_number});
}

static void job_wind_up(int status, int signal_number)
{
    exit_status = exit_status ? exit_status : status;
    ending_wind_up(signal_number);
    if (job_winds_up())
        tree_send((struct message){MESSAGE_WIND_UP, .number = signal_number});
}

static PRINTF(3, 4) void job_fail(int status, int rank, const char *format, ...)
{
    char text[NOTE_LIMIT];
    va_list arguments;

    if (job_is_ending() || has_reported)
        return;
    va_start(arguments, format);
    note_format(text, rank, format, arguments);
    va_end(arguments);
    if (tree_is_root()) {
        memcpy(verdict, text, strlen(text) + 1);
        exit_status = exit_status ? exit_status : status;
        job_end(SIGTERM);
    } else {
        tree_send((struct message){MESSAGE_FAILED, .number = status, .bytes = text, .length = strlen(text)});
        has_reported = true;
    }
}

static void start_failure_report(int rank, struct spawn_result result)
{
    const struct program *program = placement.places[rank].program;
    const char *cause = strerror(result.cause), *name = program->arguments[0];
    int subject = tree_is_root() && !tree_child_count() ? NO_RANK : rank;

    if (result.step == SPAWN_CREATE)
        job_fail(1, rank, "cannot be started: %s. Ask for fewer ranks, or raise ulimit -u and ulimit -n.", cause);
    else if (result.step == SPAWN_BIND)
        job_fail(1, rank, "cannot be bound to its CPUs: %s. Use --bind-to none.", cause);
    else if (result.step == SPAWN_ENTER)
        job_fail(1, rank, "cannot enter %s: %s. Check -wdir.", program->folder, cause);
    else if (result.cause == ENOENT || result.cause == ENOTDIR)
        job_fail(STATUS_NOT_FOUND, subject,
                 "cannot find the program \"%s\", or its interpreter. Check the name and PATH.", name);
    else
        job_fail(STATUS_CANNOT_RUN, subject, "cannot run \"%s\": %s. Check that it is an executable file.", name,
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
        job_fail(STATUS_SIGNAL + SIGPIPE, NO_RANK, "%s", "");
    else if (killer)
        job_fail(STATUS_SIGNAL + killer, rank, "was killed by signal %d (%s)%s.", killer, strsignal(killer),
                 WCOREDUMP(status) ? " and dumped core" : "");
    else if (clients[rank].state == CLIENT_OPEN)
        job_fail(code ? code : 1, rank, "exited with status %d without calling MPI_Finalize.%s", code,
                 environment_explain_exit(placement.places[rank].program, code));
    else if (code && clients[rank].state == CLIENT_NEW)
        job_fail(code, rank, "exited with status %d.%s", code,
                 environment_explain_exit(placement.places[rank].program, code));
    else if (code && !exit_status && !job_is_ending() && !has_reported) {
        /* Nobody can be waiting for this rank, so the others may finish. */
        exit_status = code;
        tree_send((struct message){MESSAGE_STATUS, .number = code});
        note(rank, "exited with status %d after MPI_Finalize.", code);
    }
}

static bool any_has_opened(void)
{
    for (int rank = 0; rank < placement.ranks; rank++)
        if (clients[rank].state != CLIENT_NEW)
            return true;
    return false;
}

static void foreigners_judge(void)
{
    struct foreign found = job_is_ending() ? (struct foreign){0} : foreign_find();

    if (found.file)
        job_fail(1, found.rank,
                 "runs another MPI, in %s. Godwit cannot replace one that is static or has an unknown name, nor in a "
                 "program that is set-user-ID, is in a container or has lost LD_AUDIT. To let it be, give --abi none.",
                 found.file);
}

/* Looks for ranks that others would wait for in vain. */
static void ranks_judge(void)
{
    bool any_needs_all = false, any_in_barrier = false;

    for (int i = 0; i < placement.own_count; i++) {
        int rank = placement.own_ranks[i];
        const struct client *client = &clients[rank];

        client_judge(rank);
        if (client->lost_time && !job_is_ending() && loop_due(client->lost_time + STATUS_PATIENCE))
            job_fail(1, rank, "lost its MPI process (%d), which did not call MPI_Finalize.", client->opener_pid);
    }
    if (!tree_is_root())
        return;
    for (int rank = 0; rank < placement.ranks; rank++) {
        if (rank_has_ended[rank])
            server_forget(rank);
        any_needs_all |= clients[rank].state != CLIENT_NEW && !clients[rank].by_session;
        any_in_barrier |= clients[rank].in_barrier && clients[rank].state != CLIENT_NEW;
    }
    for (int rank = 0; rank < placement.ranks; rank++) {
        if (rank_has_ended[rank] && clients[rank].state == CLIENT_NEW && any_needs_all)
            job_fail(1, rank,
                     "exited without calling MPI_Init, which other ranks have called. Call it on all or none.");
        else if (rank_has_ended[rank] && clients[rank].state == CLIENT_NEW && any_in_barrier && !job_is_ending())
            server_excuse(rank);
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

/* No shell could resume an agent's ranks, so the kernel would discard a SIGTSTP for them. */
static void ranks_signal(int number)
{
    keeper_signal(number == SIGTSTP && !tree_is_root() ? SIGSTOP : number,
                  number == SIGTSTP || number == SIGCONT ? REACH_ALL : REACH_RANKS);
}

static void signal_report(const char *who, const char *where, int number)
{
    char time[128] = "";

    /* A spawned job also gets a signal when its parents fail, and then they decide. */
    if (!family_is_spawned())
        snprintf(time, sizeof time,
                 " Ranks that handle it have %d seconds (GODWIT_GRACE_PERIOD), or until a second one.",
                 (int)settings.grace_period);
    if (!job_is_ending())
        note(NO_RANK, "%s%s got signal %d (%s), and ends the job.%s", who, where, number, strsignal(number), time);
}

/* `passed` is the signal that the ranks get. */
static void ending_signal_handle(int number, int passed)
{
    bool is_second = ending_note_signal();

    if (!tree_is_root()) {
        tree_send((struct message){MESSAGE_SIGNALLED, placement.own_node, .number = number});
        ending_wind_up(passed);
    } else if (is_second || has_timed_out) {
        job_end(SIGKILL);
    } else {
        signal_report("mpiexec", "", number);
        job_wind_up(STATUS_SIGNAL + number, passed);
    }
    if (tree_is_root()) {
        fatal_signal = fatal_signal ? fatal_signal : number;
        hurried = true;
    }
}

static void agent_signal_handle(int node, int number)
{
    signal_report("the agent on ", placement.names[node], number);
    if (!has_timed_out)
        job_wind_up(STATUS_SIGNAL + number, number);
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
    if (number == SIGURG) {
        if (tree_is_root())
            inquiry_request_report();
    } else if (number == SIGUSR1 || number == SIGUSR2 || number == SIGALRM || number == SIGTSTP || number == SIGCONT) {
        if (!from_terminal)
            ranks_signal(number);
        tree_send((struct message){MESSAGE_SIGNAL, .number = number});
        if (number != SIGTSTP)
            return;
        signal_suffer(SIGTSTP);
        /* The kernel may have discarded it, and then no SIGCONT will come. */
        tree_send((struct message){MESSAGE_SIGNAL, .number = SIGCONT});
    } else {
        if (from_terminal && started_count == placement.own_count)
            canary_tell(number);
        /* Ranks ignore what mpiexec was started to ignore. */
        ending_signal_handle(number, inherited.sa_handler == SIG_IGN ? SIGTERM : number);
    }
}

static void signals_read(void *unused)
{
    struct signalfd_siginfo signal;

    (void)unused;
    while (TEMP_FAILURE_RETRY(read(signal_fd, &signal, sizeof signal)) > 0)
        signal_handle((int)signal.ssi_signo, signal.ssi_code == SI_KERNEL);
}

static void signals_take_over(void)
{
    static const int handled[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGXCPU, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGTSTP, SIGCONT, SIGURG};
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
            /* It can speak only for ranks that are older. */
            if (++started_count == placement.own_count)
                canary_start();
            server_add(event.rank, event.spawn.pid, event.channels[CHANNEL_PMI]);
            output_add(placement.places[event.rank].local_rank, readers_include(event.rank),
                       event.channels[CHANNEL_OUTPUT], event.channels[CHANNEL_ERRORS]);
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
            tree_send((struct message){MESSAGE_ENDED, .subject = event.rank});
            if (++ended_count == placement.own_count)
                ending_allow_leftovers();
            break;
        case KEEPER_ENDED:
            if (ended_count < placement.own_count)
                job_fail(1, NO_RANK, "the job's godwit-keeper process on %s died, and the ranks with it.",
                         placement.own_name);
            keeper_fd = -1;
            quiet_time = job_winds_up() ? clock_now() : 0;
            canary_stop();
            for (int source = 0; source < placement.own_count; source++)
                output_finish(source);
            break;
        }
}

static void message_handle(const struct message *message)
{
    if (message->kind == MESSAGE_ENDED)
        rank_has_ended[message->subject] = true;
    else if (message->kind == MESSAGE_STATUS && !exit_status && !job_is_ending())
        exit_status = message->number;
    else if (message->kind == MESSAGE_FAILED)
        job_fail(message->number, NO_RANK, "%s", message->bytes);
    else if (message->kind == MESSAGE_SIGNAL)
        ranks_signal(message->number);
    else if (message->kind == MESSAGE_END)
        ending_begin(message->number);
    else if (message->kind == MESSAGE_WIND_UP)
        ending_wind_up(message->number);
    else if (message->kind == MESSAGE_SIGNALLED && tree_is_root() && message->subject < placement.node_count)
        agent_signal_handle(message->subject, message->number);
    else if (message->kind == MESSAGE_ASK || message->kind == MESSAGE_TOLD)
        inquiry_handle(message);
    else if (message->kind == MESSAGE_BLAME || message->kind == MESSAGE_CLEARED || message->kind == MESSAGE_TURN)
        blame_handle(message);
    else
        server_handle(message);
}

static void deadlines_check(void)
{
    if (loop_due(timeout_time)) {
        if (any_has_opened())
            inquiry_request_report();
        timeout_time = NEVER;
        has_timed_out = hurried = true;
        if (job_winds_up())
            job_end(SIGKILL);
    }
    if (!job_is_ending() && inquiry_advance())
        job_fail(1, NO_RANK, "the job is deadlocked: no rank can go on, and no message is in flight.");
    if (has_timed_out && !inquiry_owes_report())
        job_fail(STATUS_TIMEOUT, NO_RANK, "the job has reached its %s of %g seconds.", options.timeout_source,
                 options.timeout);
    if (family_is_orphaned())
        job_fail(1, NO_RANK, "the job that spawned it is gone.");

    bool wound_up = job_winds_up();

    if (!ending_advance(keeper_fd >= 0))
        return;
    if (keeper_fd >= 0 && !job_is_ending())
        note(NO_RANK, "the ranks on %s have ended, so the processes that they left running are killed.",
             placement.own_name);
    if (wound_up && tree_is_root())
        tree_send((struct message){MESSAGE_END, .number = SIGKILL});
}

/* While ranks on other hosts may still write, only a reader that takes nothing is given up. */
static int64_t reader_deadline(void)
{
    bool waits_for_slow = !hurried || (job_winds_up() && tree_child_count());

    return MAX(MAX(ending_time(), quiet_time), waits_for_slow ? output_last_write() : 0) + READER_PATIENCE;
}

/* Whether output is left that is worth waiting for. */
static bool output_check(void)
{
    verdict_show();
    bool left = output_advance(), has_failed = output_failure() && output_failure() != EPIPE && !job_is_ending();

    if (has_failed) {
        job_fail(1, NO_RANK, "cannot write the job's output: %s.", strerror(output_failure()));
        deadlines_check();
    } else if (tree_is_root() && job_is_ending() && keeper_fd < 0 && output_is_blocked() &&
               loop_due(reader_deadline())) {
        output_drop_blocked();
    } else {
        return left;
    }
    verdict_show();
    return output_advance();
}

/* The keeper comes first, so that it inherits none of the tree's pipes. */
static int processes_start(void)
{
    bool pipes_to_first = readers_include(0) && !readers_need_copies();
    bool reads = tree_is_root() && (readers_need_copies() || (pipes_to_first && placement.own_node != 0));
    int input = reads ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : -1;

    /* An inherited SIG_IGN would make the kernel discard exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    rejoining_open();
    if (placement.own_count)
        TRY(keeper_start(&keeper_fd, pipes_to_first && !tree_is_root() && placement.own_node == 0 ? &input : NULL));
    input_close();
    TRY(tree_listen());
    server_open();
    inquiry_open();
    tree_start(input, message_handle);
    return OK;
}

int supervisor_run(void)
{
    rank_has_ended = memory_zeroed((size_t)placement.ranks, sizeof *rank_has_ended);
    signals_take_over();
    if (processes_start()) {
        error_report("%s", error_explanation());
        return 1;
    }
    if (options.timeout > 0 && tree_is_root())
        timeout_time = clock_now() + (int64_t)(options.timeout * SECOND);
    for (;;) {
        tree_advance();
        loop_watch(signal_fd, POLLIN, signals_read, NULL);
        loop_watch(keeper_fd, POLLIN, events_read, NULL);
        rejoining_watch();
        server_watch();
        inquiry_watch();
        canary_watch();
        foreigners_judge();
        ranks_judge();
        blame_advance();
        deadlines_check();
        /* Ranks beyond a link that the signal has cut still write, and a batch job ends with mpiexec. */
        bool owes_time = job_winds_up() && tree_has_lost_agent();

        if (!output_check() && keeper_fd < 0 && tree_is_empty() && !owes_time && tree_leave())
            break;
        readers_watch();
        tree_watch();
        loop_wait();
    }
    if (job_is_ending())
        names_sweep();
    /* A shell stops its script on Ctrl-C only if the command died of it. */
    if (fatal_signal) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal_suffer(fatal_signal);
    }
    return tree_is_root() ? exit_status : 0;
}
