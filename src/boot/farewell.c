#include "boot/farewell.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/program.h"
#include "boot/launcher.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static struct entry {
    atomic_bool is_filled;
    char value[BOOT_VALUE_LIMIT];
} * entries; /* by rank */
static const char *archived_key;

size_t archive_bytes(void)
{
    return (size_t)job.size * sizeof *entries;
}

void archive_open(void *memory, const char *key)
{
    entries = memory;
    archived_key = key;
}

/* Each rank of the node begins at another place, so that most values are fetched only once. */
void archive_fill(int (*get)(int rank, const char *key, char value[BOOT_VALUE_LIMIT]))
{
    int first = (int)((int64_t)job.size * job.local_rank / job.local_size);

    for (int i = 0; archived_key && i < job.size; i++) {
        int rank = (first + i) % job.size;

        if (!entries[rank].is_filled && get(rank, archived_key, entries[rank].value) == OK)
            entries[rank].is_filled = true;
    }
}

int archive_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    if (!archived_key || strcmp(key, archived_key) != 0 || !entries[rank].is_filled)
        return FAIL(ERR_OTHER, LAUNCHER_NO_VALUE, rank, key);
    memcpy(value, entries[rank].value, BOOT_VALUE_LIMIT);
    return OK;
}

/* Returns this side of its input, or -1. The first shell leaves at once, so the program has no child to wait for. */
static int deputy_start(int socket)
{
    static char *arguments[] = {"sh", "-c",
                                "trap '' HUP INT QUIT TERM USR1 USR2 ALRM; exec 3<&0; "
                                "{ while read -r word; do last=$word; done; "
                                "[ \"$last\" = due ] && echo cmd=finalize && read -r word <&1; } <&3 &",
                                NULL};
    int ends[2];
    pid_t shell;

    if (AVOIDING_STDIO(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)))
        return -1;

    int cause = program_start("/bin/sh", arguments, (char *[]){NULL}, (int[]){ends[1], socket, -1}, 3, &shell);

    close(ends[1]);
    if (cause) {
        close(ends[0]);
        return -1;
    }
    TEMP_FAILURE_RETRY(waitpid(shell, NULL, 0));
    return ends[0];
}

bool deputy_instruct(int socket, bool farewell_is_due)
{
    static int deputy = -1;
    const char *word = farewell_is_due ? "due\n" : "not\n";

    if (deputy < 0 && farewell_is_due)
        deputy = deputy_start(socket);
    return deputy >= 0 && TEMP_FAILURE_RETRY(send(deputy, word, strlen(word), MSG_NOSIGNAL)) > 0;
}
