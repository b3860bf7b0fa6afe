/* All but program_start runs in the child of a vfork, and so may only make system calls. */
#include "base/program.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* close_range has this number on every architecture. Linux has it since 5.9. */
enum { CLOSE_RANGE = 436 };

static void descriptors_close_from(int first)
{
    if (!syscall(CLOSE_RANGE, first, ~0U, 0))
        return;

    int folder = open("/proc/self/fd", O_RDONLY | O_CLOEXEC);
    struct dirent64 entries[8];

    for (long length; (length = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (long at = 0; at < length;) {
            const struct dirent64 *entry = (void *)((char *)entries + at);
            int descriptor = (int)strtol(entry->d_name, NULL, 10);

            if (descriptor >= first && descriptor != folder)
                close(descriptor);
            at += entry->d_reclen;
        }
}

/* One may hold the number that another is to get, so all are first copied out of the way. */
static int descriptors_arrange(const int descriptors[], int count)
{
    int copies[PROGRAM_DESCRIPTORS];

    for (int i = 0; i < count; i++)
        if ((copies[i] = fcntl(descriptors[i], F_DUPFD, count)) < 0 && errno != EBADF)
            return -1;
    for (int i = 0; i < count; i++) {
        int source = copies[i] < 0 ? open("/dev/null", O_RDWR) : copies[i];

        if (dup2(source, i) < 0)
            return -1;
        if (source != i)
            close(source);
    }
    descriptors_close_from(count);
    return 0;
}

/* A handler of the application's would run on memory that the parent shares. */
static void signals_reset(void)
{
    struct sigaction action;
    sigset_t none;

    for (int number = 1; number < NSIG; number++)
        if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN && action.sa_handler != SIG_DFL)
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

int program_start(const char *path, char **arguments, char **variables, const int descriptors[], int count, pid_t *pid)
{
    volatile int cause = 0;
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    pid_t child = vfork();
    if (!child) {
        if (!descriptors_arrange(descriptors, count)) {
            signals_reset();
            execve(path, arguments, variables);
        }
        cause = errno;
        _exit(EXIT_FAILURE);
    }
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork, clang-analyzer-unix.Vfork) */
    if (child < 0)
        cause = errno;
    else if (cause)
        waitpid(child, NULL, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!cause)
        *pid = child;
    return cause;
}
