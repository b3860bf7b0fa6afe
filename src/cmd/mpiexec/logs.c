/* Appending from several hosts to one file loses data on NFS. So a host writes only those files whose names have its
 * ranks or itself in them. */
#include "cmd/mpiexec/logs.h"

#include "base/error.h"
#include "cmd/mpiexec/pattern.h"
#include "cmd/mpiexec/placement.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HELD_LIMIT = 1 << 20 };

static struct log {
    int fd;
    bool is_midline;
    struct text held; /* an unfinished line, where a file has other writers */
} (*logs)[2];         /* by local rank */

bool logs_take(bool is_errors)
{
    return pattern_has(options.files[is_errors], "rRhp") && !(is_errors && options.merges_errors);
}

static int file_create(int rank, bool is_errors, int *fd)
{
    struct text path = {0};
    int failure = OK;

    pattern_expand(&path, options.files[is_errors], rank, is_errors);
    for (char *slash = path.bytes; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path.bytes, ACCESSPERMS);
    }
    *fd = open(path.bytes, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY | O_CLOEXEC, DEFFILEMODE);
    if (*fd < 0)
        failure = FAIL(ERR_ARG, "cannot create the output file \"%s\": %s.", path.bytes, strerror(errno));
    free(path.bytes);
    return failure;
}

int logs_redirect(void)
{
    for (int i = 0, fd; i < 2; i++)
        if (options.files[i] && !pattern_has(options.files[i], "rRhp")) {
            TRY(file_create(0, i, &fd));
            dup2(fd, STDOUT_FILENO + i);
            close(fd);
        }
    return OK;
}

int logs_open(void)
{
    logs = memory_zeroed((size_t)placement.own_count, sizeof *logs);
    for (int local = 0; local < placement.own_count; local++)
        for (int i = 0; i < 2; i++)
            if (logs_take(i))
                TRY(file_create(placement.own_ranks[local], i, &logs[local][i].fd));
    return OK;
}

int logs_write(int local_rank, bool is_errors, const char *bytes, size_t length)
{
    struct log *log = &logs[local_rank][is_errors];
    bool is_shared = !pattern_has(options.files[is_errors], "rR");

    pattern_label(&log->held, bytes, length, log->is_midline, placement.own_ranks[local_rank], is_errors);
    if (length)
        log->is_midline = bytes[length - 1] != '\n';
    else if (is_shared && log->is_midline)
        text_append(&log->held, "\n", 1);

    size_t ready = log->held.length;
    if (is_shared && length && ready < HELD_LIMIT) {
        const char *line_end = memrchr(log->held.bytes, '\n', ready);

        ready = line_end ? (size_t)(line_end + 1 - log->held.bytes) : 0;
    }
    for (ssize_t count; ready; ready -= (size_t)count) {
        if ((count = write(log->fd, log->held.bytes, ready)) < 0) {
            log->held.length = 0;
            return errno;
        }
        text_drop(&log->held, (size_t)count);
    }
    return 0;
}
