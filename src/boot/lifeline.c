#include "boot/lifeline.h"

#include "base/descriptor.h"
#include "boot/launcher.h"
#include "boot/rejoin.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

void lifeline_describe(int end, int number, char text[LIFELINE_TEXT_BYTES])
{
    struct stat status = {0};

    fstat(end, &status);
    snprintf(text, LIFELINE_TEXT_BYTES, LIFELINE_VARIABLE "=%d %llu", number, (unsigned long long)status.st_ino);
}

void lifeline_listen(const char *name)
{
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_un address;

    if (bind(listener, (struct sockaddr *)&address, rejoin_address(name, REJOIN_LIFELINE, &address)) ||
        listen(listener, INT_MAX))
        close(listener);
}

static int lifeline_connect(void)
{
    static int end = -1;
    const char *name = getenv(REJOIN_VARIABLE);
    struct sockaddr_un address;

    if (end >= 0 || !name)
        return end;
    end = AVOIDING_STDIO(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect(end, (struct sockaddr *)&address, rejoin_address(name, REJOIN_LIFELINE, &address)))
        descriptor_close(&end);
    return end;
}

int lifeline_find(void)
{
    char *text = getenv(LIFELINE_VARIABLE);
    int end = text ? (int)strtol(text, &text, 10) : -1;
    struct stat status;

    if (end >= 0 && !fstat(end, &status) && S_ISSOCK(status.st_mode) && status.st_ino == strtoull(text, NULL, 10))
        return end;
    return lifeline_connect();
}

void lifeline_take(void)
{
    int end = lifeline_find();

    if (end < 0)
        return;
    fcntl(end, F_SETOWN, getpid());
    fcntl(end, F_SETSIG, SIGKILL);
    fcntl(end, F_SETFL, O_ASYNC);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = end}, 1, 0)) > 0)
        raise(SIGKILL);
}

/* A program may compute for long before it opens MPI. It leaves the lifeline to any live process that has it. */
static __attribute__((constructor)) void lifeline_take_if_free(void)
{
    int cause = errno, end = variable_number("PMI_FD") >= 0 ? lifeline_find() : -1;
    pid_t holder = end >= 0 ? fcntl(end, F_GETOWN) : -1;

    if (!holder || (holder > 0 && kill(holder, 0)))
        lifeline_take();
    errno = cause;
}
