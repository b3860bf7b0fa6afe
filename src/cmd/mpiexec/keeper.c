/* mpiexec and the keeper guard each other through one socket. When mpiexec's end closes, on purpose or because it
 * died, the keeper kills everything below it. When the keeper is killed, its descendants fall to mpiexec, which does
 * the same. Should both die at once, the kernel still kills the ranks, and their MPI processes (boot/lifeline.h). */
#include "cmd/mpiexec/keeper.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/lifeline.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/rejoining.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

struct signal_request {
    int signal_number;
    enum reach reach;
};

union channel_message {
    struct cmsghdr header;
    char space[CMSG_SPACE(CHANNEL_COUNT * sizeof(int))];
};

static int link_socket = -1; /* each process's own end */
static pid_t keeper_pid, rank_group;
static pid_t *rank_pids; /* in the keeper, by local rank; 0 when not running */

static _Noreturn void keeper_finish(void)
{
    descendants_kill();
    _exit(0);
}

static void event_send(struct keeper_event *event)
{
    union channel_message control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){event, sizeof *event}, .msg_iovlen = 1};
    size_t channels = event->kind == RANK_STARTED ? (size_t)spawn_channel_count() : 0, bytes = channels * sizeof(int);

    if (channels) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(bytes);
        memcpy(CMSG_DATA(&control.header), event->channels, bytes);
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(bytes);
    }
    if (TEMP_FAILURE_RETRY(sendmsg(link_socket, &message, MSG_NOSIGNAL)) < 0)
        keeper_finish();
    for (size_t i = 0; i < channels; i++)
        close(event->channels[i]);
}

static void signal_request_serve(void)
{
    struct signal_request request;
    sigset_t pending;

    if (TEMP_FAILURE_RETRY(recv(link_socket, &request, sizeof request, 0)) != sizeof request)
        keeper_finish();
    /* A signal that has reached the keeper too was not for a group, but for every process. */
    sigpending(&pending);
    if (request.reach == REACH_MISSED && sigismember(&pending, request.signal_number))
        return;
    if (request.reach != REACH_RANKS && descendants_signal(request.signal_number, request.reach != REACH_ALL,
                                                           request.reach == REACH_MISSED ? rank_group : -1))
        return;
    for (int i = 0; i < placement.own_count; i++)
        if (rank_pids[i])
            kill(rank_pids[i], request.signal_number);
}

/* False when no child is left. */
static bool children_reap(void)
{
    int status;
    pid_t pid;

    while ((pid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &status, WNOHANG))) > 0)
        for (int i = 0; i < placement.own_count; i++)
            if (rank_pids[i] == pid) {
                rank_pids[i] = 0;
                event_send(
                    &(struct keeper_event){.kind = RANK_ENDED, .rank = placement.own_ranks[i], .status = status});
            }
    return pid == 0;
}

static void ranks_start(void)
{
    rank_pids = memory_zeroed((size_t)placement.own_count, sizeof *rank_pids);
    for (int i = 0; i < placement.own_count; i++) {
        struct keeper_event event = {.rank = placement.own_ranks[i]};

        event.spawn = spawn_rank(event.rank, event.channels);
        event.kind = event.spawn.pid < 0 ? RANK_NOT_STARTED : RANK_STARTED;
        event_send(&event);
        if (event.kind == RANK_NOT_STARTED)
            return;
        rank_pids[i] = event.spawn.pid;
    }
}

static _Noreturn void keeper_run(void)
{
    struct signalfd_siginfo taken;
    sigset_t signals;

    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    struct pollfd watched[] = {{.fd = link_socket, .events = POLLIN},
                               {.fd = signalfd(-1, &signals, SFD_CLOEXEC), .events = POLLIN}};

    /* With its own name and session it survives a SIGKILL to all that is called mpiexec, or to the process group. */
    prctl(PR_SET_NAME, KEEPER_NAME);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    lifeline_listen(rejoining_name());
    ranks_start();
    rank_group = getpgrp();
    setsid();
    /* Whoever feeds the job must notice when rank 0 stops reading. */
    close(STDIN_FILENO);
    while (children_reap()) {
        if (poll(watched, COUNT_OF(watched), -1) < 0)
            continue;
        if (watched[0].revents)
            signal_request_serve();
        if (watched[1].revents && TEMP_FAILURE_RETRY(read(watched[1].fd, &taken, sizeof taken)) < 0)
            keeper_finish();
    }
    _exit(0);
}

int keeper_start(int *events, int *input)
{
    int ends[2], pipe_ends[2];

    if ((input && pipe2(pipe_ends, O_CLOEXEC)) || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) ||
        (keeper_pid = fork()) < 0)
        return FAIL(ERR_OTHER, "cannot start a process: %s. Check ulimit -u and ulimit -n.", strerror(errno));
    link_socket = *events = ends[!keeper_pid];
    close(ends[!!keeper_pid]);
    if (input) {
        dup2(pipe_ends[0], STDIN_FILENO);
        close(pipe_ends[0]);
        fcntl(*input = pipe_ends[1], F_SETFL, O_NONBLOCK);
        if (!keeper_pid)
            close(*input);
    }
    if (!keeper_pid)
        keeper_run();
    return OK;
}

bool keeper_receive(struct keeper_event *event)
{
    union channel_message control;
    struct msghdr message = {.msg_iov = &(struct iovec){event, sizeof *event},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    ssize_t count;

    /* A keeper that ends with a request unread causes one ECONNRESET, ahead of the events that are still queued. */
    while ((count = recvmsg(link_socket, &message, MSG_DONTWAIT)) < 0 && (errno == ECONNRESET || errno == EINTR))
        continue;
    if (count < 0 && errno == EAGAIN)
        return false;
    if (count <= 0) {
        *event = (struct keeper_event){.kind = KEEPER_ENDED};
        keeper_kill();
        TEMP_FAILURE_RETRY(waitpid(keeper_pid, &event->status, 0));
        if (event->status)
            descendants_kill();
        return true;
    }
    if (event->kind != RANK_STARTED)
        return true;

    memset(event->channels, -1, sizeof event->channels);
    if (message.msg_controllen)
        memcpy(event->channels, CMSG_DATA(&control.header), control.header.cmsg_len - CMSG_LEN(0));
    for (int i = 0; i < spawn_channel_count(); i++)
        if (fcntl(event->channels[i], F_SETFL, O_NONBLOCK)) {
            event->kind = RANK_NOT_STARTED;
            event->spawn = (struct spawn_result){.pid = -1, .step = SPAWN_CREATE, .cause = EMFILE};
        }
    return true;
}

void keeper_signal(int signal_number, enum reach reach)
{
    struct signal_request request = {signal_number, reach};

    TEMP_FAILURE_RETRY(send(link_socket, &request, sizeof request, MSG_DONTWAIT | MSG_NOSIGNAL));
}

void keeper_kill(void)
{
    shutdown(link_socket, SHUT_WR);
}
