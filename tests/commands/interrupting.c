/* Preloaded, this makes every second call of these functions fail with EINTR, as any handler's signal may. */
#include <errno.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
#define INTERRUPTED(type, name, parameters, ...) \
    __attribute__((visibility("default"))) type name parameters \
    { \
        static bool fails; \
        if ((fails = !fails) && !__builtin_strcmp(program_invocation_short_name, "mpiexec")) { \
            errno = EINTR; \
            return -1; \
        } \
        return (type)syscall(__VA_ARGS__); \
    }

INTERRUPTED(ssize_t, read, (int fd, void *bytes, size_t length), SYS_read, fd, bytes, length)
INTERRUPTED(ssize_t, write, (int fd, const void *bytes, size_t length), SYS_write, fd, bytes, length)
INTERRUPTED(ssize_t, recv, (int fd, void *bytes, size_t length, int flags), SYS_recvfrom, fd, bytes, length, flags, 0L,
            0L)
INTERRUPTED(ssize_t, send, (int fd, const void *bytes, size_t length, int flags), SYS_sendto, fd, bytes, length, flags,
            0L, 0L)
INTERRUPTED(ssize_t, recvmsg, (int fd, struct msghdr *message, int flags), SYS_recvmsg, fd, message, flags)
INTERRUPTED(ssize_t, sendmsg, (int fd, const struct msghdr *message, int flags), SYS_sendmsg, fd, message, flags)
INTERRUPTED(pid_t, waitpid, (pid_t pid, int *status, int flags), SYS_wait4, pid, status, flags, 0L)
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
