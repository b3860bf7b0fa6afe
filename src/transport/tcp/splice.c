#include "transport/tcp/splice.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <unistd.h>

/* A larger pipe is no faster, and all of a user's pipes share one budget. */
enum { PIPE_BYTES = 256 << 10 };

static int ends[2] = {-1, -1};
static size_t piped;
static int piped_for;

static bool fill_pipe(int socket, struct iovec body)
{
    if (piped)
        return piped_for == socket;
    if (ends[0] < 0 && AVOIDING_STDIO(pipe2(ends, O_CLOEXEC | O_NONBLOCK)) == 0)
        fcntl(ends[0], F_SETPIPE_SZ, PIPE_BYTES);

    ssize_t count = TEMP_FAILURE_RETRY(vmsplice(ends[1], &body, 1, SPLICE_F_NONBLOCK));

    piped = count > 0 ? (size_t)count : 0;
    piped_for = socket;
    return piped;
}

ssize_t splice_send(int socket, struct iovec body)
{
    if (!fill_pipe(socket, body))
        return send(socket, body.iov_base, body.iov_len, MSG_NOSIGNAL);

    sigset_t broken_pipe, before;
    size_t sent = 0;
    ssize_t count;

    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    while ((count = TEMP_FAILURE_RETRY(splice(ends[0], NULL, socket, NULL, piped, SPLICE_F_NONBLOCK))) > 0) {
        piped -= (size_t)count;
        sent += (size_t)count;
        if (sent == body.iov_len ||
            !fill_pipe(socket, (struct iovec){(char *)body.iov_base + sent, body.iov_len - sent}))
            break;
    }

    int cause = count < 0 && errno != EAGAIN ? errno : 0;

    /* A splice cannot be told to raise no SIGPIPE. */
    if (cause)
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause ? -1 : (ssize_t)sent;
}

void splice_forget(int socket)
{
    if (!piped || piped_for != socket)
        return;
    descriptor_close(&ends[0]);
    descriptor_close(&ends[1]);
    piped = 0;
}
