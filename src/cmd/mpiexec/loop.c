#include "cmd/mpiexec/loop.h"

#include "base/clock.h"
#include "base/memory.h"

#include <fcntl.h>
#include <unistd.h>

static struct pollfd *descriptors;
static struct callback {
    void (*ready)(void *);
    void *subject;
} * callbacks;
static size_t count, capacity;
static int64_t wake_time = NEVER;

void loop_watch(int fd, short events, void (*ready)(void *), void *subject)
{
    if (fd < 0)
        return;
    if (count == capacity) {
        capacity = 2 * capacity + 16;
        descriptors = memory_resize(descriptors, capacity, sizeof *descriptors);
        callbacks = memory_resize(callbacks, capacity, sizeof *callbacks);
    }
    descriptors[count] = (struct pollfd){.fd = fd, .events = events};
    callbacks[count++] = (struct callback){ready, subject};
}

bool loop_due(int64_t time)
{
    if (time != NEVER && time <= clock_now())
        return true;
    wake_time = MIN(wake_time, time);
    return false;
}

void loop_wait(void)
{
    int64_t left = wake_time - clock_now();
    struct timespec timeout = clock_span(MAX(left, 0));

    ppoll(descriptors, count, wake_time == NEVER ? NULL : &timeout, NULL);
    for (size_t i = 0; i < count; i++)
        if (descriptors[i].revents && callbacks[i].ready)
            callbacks[i].ready(callbacks[i].subject);
    count = 0;
    wake_time = NEVER;
}

void input_close(void)
{
    close(STDIN_FILENO);
    open("/dev/null", O_RDONLY);
}

bool input_is_barred(int fd)
{
    pid_t foreground = tcgetpgrp(fd);

    return foreground > 0 && foreground != getpgrp();
}
