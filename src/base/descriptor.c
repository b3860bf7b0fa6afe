#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <unistd.h>

enum { STANDARD_DESCRIPTORS = 3 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int holders;
static bool reserved[STANDARD_DESCRIPTORS];

static bool any_is_closed(void)
{
    struct pollfd standard[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};

    return poll(standard, COUNT_OF(standard), 0) &&
           !!((standard[0].revents | standard[1].revents | standard[2].revents) & POLLNVAL);
}

static void fill_closed(void)
{
    int filler;

    /* open() gives the lowest free number. */
    while ((filler = open("/", O_PATH | O_CLOEXEC)) >= 0 && filler < STANDARD_DESCRIPTORS)
        reserved[filler] = true;
    if (filler >= 0)
        close(filler);
}

void stdio_reserve(void)
{
    int cause = errno;

    pthread_mutex_lock(&mutex);
    holders++;
    if (any_is_closed())
        fill_closed();
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

void stdio_release(void)
{
    int cause = errno;

    pthread_mutex_lock(&mutex);
    holders--;
    for (int number = 0; !holders && number < STANDARD_DESCRIPTORS; number++) {
        /* Another thread may have put a file of its own there with dup2. */
        if (reserved[number] && fcntl(number, F_GETFL) & O_PATH)
            close(number);
        reserved[number] = false;
    }
    pthread_mutex_unlock(&mutex);
    errno = cause;
}

void descriptor_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}
