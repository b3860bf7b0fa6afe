/* The nodes that need an agent are numbered as a heap, with --fan-out children each.
 *
 * An agent's output is one more stream to its parent's `output`, by way of a tunnel and a pipe. The node of rank 0 is
 * the first, so input needs only one tunnel. Puts are copied to every host as they are made, ahead of the fence on the
 * same connections, so a get never leaves its host.
 *
 * Both ends of a connection send a beat ten times in GODWIT_LINK_TIMEOUT, and give up after nine silent ones. They
 * count their own beats rather than time, so a job that was suspended as a whole finds nothing amiss. An agent that
 * loses its parent kills all that is below it, unless a signal that it got itself may have cut the link. */
#include "cmd/mpiexec/tree.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/settings.h"
#include "base/text.h"
#include "cmd/mpiexec/callback.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/ending.h"
#include "cmd/mpiexec/launch.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/plan.h"
#include "cmd/mpiexec/readers.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    BEATS_IN_TIMEOUT = 10,
    ENDING_BEAT = 300 * MILLISECOND, /* a job that has no time left waits less for a silent host */
    LAUNCHER_PATIENCE = SECOND,      /* for it to exit once its connection has closed */
    SCHEDULER_PATIENCE = 2 * SECOND, /* the same after a clean end; until then the next job may find the slot taken */
    REAP_INTERVAL = MILLISECOND,
    PLAN_PATIENCE = 60, /* seconds; the setting comes with the plan */
};

struct neighbor {
    struct connection connection;
    struct tunnel tunnels[TUNNEL_COUNT];

    /* Of a child. */
    int node;
    enum launcher_kind kind;
    int remarks;       /* the launcher's standard error, until `output` takes it */
    pid_t launcher;    /* 0 once reaped */
    int64_t kill_time; /* NEVER while the connection is open */
    bool owes_reason;  /* it closed before its greeting, and the launcher's status will say why */
};

static struct neighbor *parent, *children;
static int child_count, sink_ends[2] = {-1, -1};
static struct text plan;
static void (*deliver)(const struct message *);
static int64_t beat_time;
static bool is_ending, is_hurried, is_paused, has_killed, has_lost_agent, has_said_done;

bool tree_is_root(void)
{
    return !parent;
}

/* The position in the heap of this process's first child. The root is at 0. */
static int64_t first_position(void)
{
    int node = placement.own_node, root = placement.root_node;

    return (int64_t)(parent ? node + (root == NO_NODE || node < root) : 0) * options.fan_out + 1;
}

int tree_child_count(void)
{
    int agents = placement.node_count - (placement.root_node != NO_NODE);

    return (int)MAX(MIN(agents - first_position() + 1, options.fan_out), 0);
}

void tree_set_plan(struct text text)
{
    plan = text;
}

static void neighbor_open(struct neighbor *neighbor, int in, int out)
{
    connection_open(&neighbor->connection, in, out, neighbor == parent);
    for (int i = 0; i < TUNNEL_COUNT; i++)
        neighbor->tunnels[i] =
            (struct tunnel){&neighbor->connection, i, -1, .sends = (i == TUNNEL_INPUT) != (neighbor == parent)};
}

int tree_join(char *ticket)
{
    int in = STDIN_FILENO, out = STDOUT_FILENO;
    int64_t deadline = clock_now() + (int64_t)PLAN_PATIENCE * SECOND;
    struct message message;
    sigset_t all;

    /* A launcher that stays on its machine would otherwise pass on the parent's terminal and ignored signals. A
     * scheduler finds its task by the session, as to suspend it. */
    if (!ticket)
        setsid();
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);

    if (ticket) {
        TRY(callback_dial(ticket, &in));
        out = in;
        /* To mpiexec, the end of this stream is a failure until it has read the call. So it stays open. */
        fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    }
    parent = NEW(struct neighbor);
    neighbor_open(parent, fcntl(in, F_DUPFD_CLOEXEC, 0), fcntl(out, F_DUPFD_CLOEXEC, 0));
    input_close();
    dup2(STDERR_FILENO, STDOUT_FILENO);
    while (!connection_receive(&parent->connection, &message) || message.kind != MESSAGE_PLAN) {
        if (*parent->connection.fault || loop_due(deadline)) {
            error_report("this agent got no plan from mpiexec: %s.",
                         *parent->connection.fault ? parent->connection.fault : "it is silent");
            exit(1);
        }
        connection_watch(&parent->connection);
        loop_wait();
    }
    text_append(&plan, message.bytes, message.length);
    return plan_read(plan, message.subject);
}

void tree_refuse(int status, const char *reason)
{
    char *text = text_format("on %s: %s", placement.own_name ? placement.own_name : "a host", reason);

    tree_send((struct message){MESSAGE_FAILED, .number = status, .bytes = text, .length = strlen(text)});
    connection_send(&parent->connection, (struct message){.kind = MESSAGE_DONE});
    fcntl(parent->connection.out, F_SETFL, 0);
    connection_flush(&parent->connection);
    connection_linger(&parent->connection, PLAN_PATIENCE);
    _exit(0);
}

static void failure_report(char *text)
{
    deliver(&(struct message){MESSAGE_FAILED, .number = 1, .bytes = text, .length = strlen(text)});
    free(text);
}

static void child_fail(const struct neighbor *child, const char *cause)
{
    const char *name = placement.names[child->node];

    if (child->connection.is_greeted)
        failure_report(text_format("%s has lost its agent on %s: %s. Check that host, and the network to it.",
                                   placement.own_name, name, cause));
    else
        failure_report(text_format("%s cannot start an agent on %s: %s. Check that %s reaches that host, and that it "
                                   "has Godwit in %s.%s",
                                   placement.own_name, name, cause, launch_name(child->kind), prefix_find(),
                                   parent ? " With a larger --fan-out, mpiexec starts all agents itself."
                                   : launchers[child->kind].calls_back ? " Or try --launcher ssh."
                                                                       : ""));
}

/* Gives a tunnel one end of a new pipe, and returns the other. */
static int tunnel_plumb(struct tunnel *tunnel)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK))
        error_fatal("cannot make a pipe: %s. Check ulimit -n.", strerror(errno));
    tunnel->fd = ends[!tunnel->sends];
    return ends[tunnel->sends];
}

/* A child has two sources of output: its agent, and after that its launcher's own messages. */
static int child_source(const struct neighbor *child)
{
    return placement.own_count + 2 * (int)(child - children);
}

static void child_start(struct neighbor *child, int position)
{
    int ends[TUNNEL_COUNT], root = placement.root_node;

    child->node = position - (root == NO_NODE || position <= root);
    child->kind = launcher_for(placement.names[child->node]);

    char *ticket = launchers[child->kind].calls_back ? callback_expect((int)(child - children)) : NULL;

    child->launcher = launch_agent(child->kind, placement.names[child->node], ticket, ends);
    free(ticket);
    child->kill_time = NEVER;
    child->remarks = -1;
    if (child->launcher < 0) {
        const char *cause = strerror(errno);

        child->launcher = 0;
        neighbor_open(child, -1, -1);
        child_fail(child, cause);
        return;
    }
    neighbor_open(child, ends[TUNNEL_OUTPUT], ends[TUNNEL_INPUT]);
    connection_send(&child->connection,
                    (struct message){MESSAGE_PLAN, child->node, .bytes = plan.bytes, .length = plan.length});
    output_add(child_source(child), child->node == 0, tunnel_plumb(&child->tunnels[TUNNEL_OUTPUT]),
               output_is_merged() ? -1 : tunnel_plumb(&child->tunnels[TUNNEL_ERRORS]));
    fcntl(child->remarks = ends[TUNNEL_ERRORS], F_SETFL, O_NONBLOCK);
}

/* Until now the launcher's output stood in, since its end shows a failure. It stays open, for the launcher's sake. */
static void child_call_take(int number, int socket)
{
    struct connection *connection = &children[number].connection;

    if (connection->in >= 0 && !connection->has_closed) {
        descriptor_close(&connection->out);
        connection->in = socket;
        connection->out = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    } else {
        close(socket);
    }
}

int tree_listen(void)
{
    enum launcher_kind kind = options.launcher;

    return launchers[kind].calls_back && tree_child_count()
               ? callback_open(tree_child_count(), kind != LAUNCHER_PBS && kind != LAUNCHER_TORQUE, child_call_take)
               : OK;
}

void tree_start(int input, void (*handle)(const struct message *))
{
    int count = tree_child_count();

    deliver = handle;
    for (int i = 0; parent && i < output_style.sink_count; i++)
        sink_ends[i] = tunnel_plumb(&parent->tunnels[TUNNEL_OUTPUT + i]);
    output_open(parent ? sink_ends : (int[]){STDOUT_FILENO, STDERR_FILENO}, placement.own_count + 2 * count);
    children = memory_zeroed((size_t)count + 1, sizeof *children);
    while (child_count < count && !is_ending) {
        child_count++;
        child_start(&children[child_count - 1], (int)first_position() + child_count - 1);
    }
    for (int i = 0; readers_need_copies() && i < child_count; i++)
        readers_add(tunnel_plumb(&children[i].tunnels[TUNNEL_INPUT]));
    if (readers_need_copies())
        readers_start(parent ? tunnel_plumb(&parent->tunnels[TUNNEL_INPUT]) : input);
    else if (input >= 0)
        (parent ? parent : children)->tunnels[TUNNEL_INPUT].fd = input;
}

static void neighbor_close(struct neighbor *neighbor)
{
    connection_close(&neighbor->connection);
    for (int i = 0; i < TUNNEL_COUNT; i++)
        tunnel_end(&neighbor->tunnels[i]);
}

static void child_close(struct neighbor *child, bool stops_launcher)
{
    if (child->connection.in < 0)
        return;
    neighbor_close(child);
    child->kill_time =
        clock_now() + (launchers[child->kind].calls_back && !is_ending ? SCHEDULER_PATIENCE : LAUNCHER_PATIENCE);
    if (stops_launcher) {
        kill(child->launcher, launch_stop_signal());
        has_killed = true;
    }
}

static void message_pass(const struct message *message, const struct neighbor *origin)
{
    bool goes_down = message->kind <= MESSAGE_PUT || message->kind >= MESSAGE_FENCED;

    if (parent && origin != parent && message->kind < MESSAGE_PLAN)
        connection_send(&parent->connection, *message);
    if (message->kind == MESSAGE_SIGNAL && (message->number == SIGTSTP || message->number == SIGCONT))
        is_paused = message->number == SIGTSTP;
    if (message->kind >= MESSAGE_WIND_UP) {
        is_ending = true;
        is_hurried = message->kind == MESSAGE_END;
        is_paused = false;
        beat_time = 0;
    }
    for (struct neighbor *child = children; goes_down && child < children + child_count; child++) {
        if (child != origin)
            connection_send(&child->connection, *message);
        /* mpiexec may be about to stop itself. */
        if (message->kind == MESSAGE_SIGNAL)
            connection_flush(&child->connection);
        /* An agent that has not greeted has no plan, and so no ranks. */
        if (message->kind >= MESSAGE_WIND_UP && !child->connection.is_greeted)
            child_close(child, true);
    }
}

void tree_send(struct message message)
{
    message_pass(&message, NULL);
}

static void messages_take(struct neighbor *neighbor)
{
    for (struct message message; connection_receive(&neighbor->connection, &message);) {
        bool is_for_tunnel = message.kind >= MESSAGE_DATA && message.kind <= MESSAGE_REFUSED;

        if (message.subject < 0 || message.subject >= (is_for_tunnel ? TUNNEL_COUNT : placement.ranks))
            continue;
        if (is_for_tunnel) {
            tunnel_handle(&neighbor->tunnels[message.subject], &message);
        } else if (message.kind == MESSAGE_DONE) {
            child_close(neighbor, false);
        } else if (message.kind != MESSAGE_BEAT) {
            /* Only the first failure matters, so the supervisor decides whether one goes further. */
            if (message.kind != MESSAGE_FAILED)
                message_pass(&message, neighbor);
            deliver(&message);
        }
    }
}

/* srun remarks on its options before --quiet takes effect, so its first words are shown only if it fails. */
static void launcher_hear(struct neighbor *child)
{
    bool is_srun = options.launcher == LAUNCHER_SLURM;
    char dropped[256];

    if (child->remarks < 0 || (is_srun && !child->connection.is_greeted && child->connection.in >= 0))
        return;
    while (is_srun && child->connection.is_greeted && read(child->remarks, dropped, sizeof dropped) > 0)
        continue;
    output_add(child_source(child) + 1, false, -1, child->remarks);
    child->remarks = -1;
}

static void launcher_reap(struct neighbor *child)
{
    int status = 0;
    bool is_late = loop_due(child->kill_time);

    if (is_late) {
        kill(child->launcher, SIGKILL);
        has_killed = true;
    }
    if (!TEMP_FAILURE_RETRY(waitpid(child->launcher, &status, is_late ? 0 : WNOHANG)))
        return;
    child->launcher = 0;
    output_finish(child_source(child) + 1);
    if (!child->owes_reason)
        return;

    char *cause = WIFEXITED(status)
                      ? text_format("%s exited with status %d", launch_name(child->kind), WEXITSTATUS(status))
                      : text_format("%s ended with signal %d", launch_name(child->kind), WTERMSIG(status));
    child_fail(child, cause);
    free(cause);
}

static bool neighbor_is_silent(const struct neighbor *neighbor)
{
    return neighbor->connection.silent_beats >= BEATS_IN_TIMEOUT - 1;
}

static void child_check(struct neighbor *child)
{
    const struct connection *connection = &child->connection;

    messages_take(child);
    if (connection->in >= 0 && connection->has_closed && !connection->is_greeted) {
        child->owes_reason = true;
        child_close(child, false);
    } else if (connection->in >= 0 && (*connection->fault || neighbor_is_silent(child))) {
        char *silence =
            text_format("no answer came in time (GODWIT_LINK_TIMEOUT is %d seconds)", (int)settings.link_timeout);

        /* Whatever is left of an agent that has died may be below this process. */
        has_killed = has_lost_agent = true;
        child_close(child, !connection->has_closed);
        child_fail(child, *connection->fault ? connection->fault : silence);
        free(silence);
    }
}

static void neighbor_beat(struct neighbor *neighbor)
{
    if (neighbor->connection.is_greeted && !neighbor->connection.outgoing.length && !has_said_done)
        connection_send(&neighbor->connection, (struct message){.kind = MESSAGE_BEAT});
    neighbor->connection.silent_beats += !is_paused;
}

void tree_advance(void)
{
    if (parent)
        messages_take(parent);
    if (parent && parent->connection.in >= 0 && (*parent->connection.fault || neighbor_is_silent(parent))) {
        if (!ending_was_signalled()) {
            descendants_kill();
            _exit(1);
        }
        neighbor_close(parent);
    }
    for (int i = 0; i < child_count; i++)
        child_check(&children[i]);
    for (int i = 0; i < child_count; i++) {
        launcher_hear(&children[i]);
        if (children[i].launcher && children[i].connection.in < 0)
            launcher_reap(&children[i]);
    }
}

void tree_watch(void)
{
    int64_t interval = MIN(settings.link_timeout * SECOND / BEATS_IN_TIMEOUT, is_hurried ? ENDING_BEAT : NEVER);
    bool beats = (parent || child_count) && loop_due(beat_time), all_greeted = true;

    if (beats)
        loop_due(beat_time = clock_now() + interval);
    for (int i = child_count; i >= 0; i--) {
        struct neighbor *neighbor = i < child_count ? &children[i] : parent;

        if (!neighbor)
            continue;
        if (beats)
            neighbor_beat(neighbor);
        /* No descriptor announces either of these. */
        if ((neighbor->connection.in >= 0 && neighbor_is_silent(neighbor)) ||
            (neighbor->launcher && neighbor->connection.in < 0))
            loop_due(clock_now() + REAP_INTERVAL);
        connection_watch(&neighbor->connection);
        /* Until then, what is typed may be a password for ssh. */
        all_greeted &= neighbor->connection.is_greeted;
        for (int number = all_greeted ? TUNNEL_INPUT : TUNNEL_OUTPUT; number < TUNNEL_COUNT; number++)
            tunnel_watch(&neighbor->tunnels[number]);
    }
    callback_watch();
}

static bool neighbor_has_output(const struct neighbor *neighbor)
{
    return neighbor->tunnels[TUNNEL_OUTPUT].fd >= 0 || neighbor->tunnels[TUNNEL_ERRORS].fd >= 0;
}

bool tree_is_empty(void)
{
    for (int i = 0; i < child_count; i++)
        if (children[i].launcher || neighbor_has_output(&children[i]))
            return false;
    return true;
}

bool tree_has_lost_agent(void)
{
    return has_lost_agent;
}

bool tree_leave(void)
{
    /* After a clean end, what a launcher has left is meant to stay, such as ssh's shared connections. */
    if (has_killed)
        descendants_kill();
    has_killed = false;
    if (!parent)
        return true;
    descriptor_close(&sink_ends[0]);
    descriptor_close(&sink_ends[1]);
    if (!has_said_done && !neighbor_has_output(parent)) {
        connection_send(&parent->connection, (struct message){.kind = MESSAGE_DONE});
        has_said_done = true;
    }
    if (!has_said_done || parent->connection.outgoing.length)
        return false;
    connection_linger(&parent->connection, settings.link_timeout);
    return true;
}
