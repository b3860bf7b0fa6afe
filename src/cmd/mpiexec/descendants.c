#include "cmd/mpiexec/descendants.h"

#include "base/clock.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PF_EXITING = 4 };

/* The file reads "PID (NAME) STATE PARENT GROUP SESSION TERMINAL ITS_GROUP FLAGS ...", and NAME may hold any character.
 */
static bool process_read(const char *name, struct process *process)
{
    char text[512];

    snprintf(text, sizeof text, "/proc/%s/stat", name);
    int fd = (int)TEMP_FAILURE_RETRY(open(text, O_RDONLY | O_CLOEXEC));
    if (fd < 0)
        return false;
    ssize_t length = TEMP_FAILURE_RETRY(read(fd, text, sizeof text - 1));
    close(fd);
    text[MAX(length, 0)] = '\0';

    const char *name_end = strrchr(text, ')');
    unsigned flags;

    *process = (struct process){(pid_t)strtol(text, NULL, 10), .is_keeper = strstr(text, " (" KEEPER_NAME ") ")};
    if (!name_end)
        return false;
    /* NOLINTNEXTLINE(cert-err34-c): the kernel's numbers fit */
    if (sscanf(name_end, ") %c %d %d %*d %*d %*d %u", &process->state, &process->parent, &process->group, &flags) != 4)
        return false;
    process->is_exiting = flags & PF_EXITING;
    return true;
}

static struct process process_find(pid_t pid)
{
    struct process process = {0};
    char name[sizeof "-2147483648"];

    snprintf(name, sizeof name, "%d", pid);
    process_read(name, &process);
    return process;
}

char process_state(pid_t pid)
{
    return process_find(pid).state;
}

bool process_is_exiting(pid_t pid)
{
    return process_find(pid).is_exiting || (kill(pid, 0) && errno == ESRCH);
}

/* A main thread that has left before the others is a zombie too. The folder has two links, and one for each thread. */
bool process_has_ended(pid_t pid)
{
    char path[sizeof "/proc/-2147483648/task"];
    struct stat threads;

    snprintf(path, sizeof path, "/proc/%d/task", pid);
    if (kill(pid, 0))
        return errno == ESRCH;
    return process_state(pid) == 'Z' && !stat(path, &threads) && threads.st_nlink <= 3;
}

static size_t processes_list(struct process **processes)
{
    struct process process;
    size_t count = 0;

    *processes = NULL;
    /* The numbers in the /proc of another PID namespace would name the wrong processes. */
    DIR *folder = process_read("self", &process) && process.pid == getpid() ? opendir("/proc") : NULL;
    if (!folder)
        return 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] >= '1' && entry->d_name[0] <= '9' && process_read(entry->d_name, &process)) {
            *processes = memory_resize(*processes, count + 1, sizeof process);
            (*processes)[count++] = process;
        }
    closedir(folder);
    return count;
}

static bool runs_this_program(pid_t pid)
{
    char path[sizeof "/proc/-2147483648/exe"];
    struct stat own, other;

    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    return !stat("/proc/self/exe", &own) && !stat(path, &other) && own.st_dev == other.st_dev &&
           own.st_ino == other.st_ino;
}

size_t descendants_list(struct process **list, bool stops_at_mpiexec)
{
    size_t count = processes_list(list), found = 0;
    struct process *all = *list;

    for (size_t visited = 0; visited <= found; visited++) {
        pid_t parent = visited ? all[visited - 1].pid : getpid();

        if (visited && stops_at_mpiexec && runs_this_program(parent))
            continue;
        for (size_t i = found; i < count; i++)
            if (all[i].parent == parent) {
                struct process child = all[i];

                all[i] = all[found];
                all[found++] = child;
            }
    }
    return found;
}

bool descendants_signal(int signal_number, bool is_gentle, pid_t spared)
{
    struct process *list;
    size_t count = descendants_list(&list, is_gentle);

    for (size_t i = 0; i < count; i++) {
        if (list[i].group != spared)
            kill(list[i].pid, signal_number);
        if (is_gentle && list[i].state == 'T')
            kill(list[i].pid, SIGCONT);
    }
    free(list);
    return count;
}

/* Each round reaps this process's own children, and inherits theirs, along with any born since the listing.
 * The caller may itself be killed at any point, so keepers die only once they have nothing left to keep. */
void descendants_kill(void)
{
    for (bool goes_on = true; goes_on;) {
        struct process *list;
        size_t count = descendants_list(&list, false), children = 0;
        bool any_lived = false;

        for (size_t i = 0; i < count; i++)
            if (!list[i].is_keeper && !kill(list[i].pid, SIGKILL))
                any_lived |= list[i].state != 'Z';
        for (size_t i = 0; i < count; i++)
            if (!(list[i].is_keeper && any_lived) && !kill(list[i].pid, SIGKILL) && list[i].parent == getpid())
                list[children++] = list[i];
        for (size_t i = 0; i < children; i++)
            TEMP_FAILURE_RETRY(waitpid(list[i].pid, NULL, 0));
        if (any_lived && !children)
            nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        goes_on = any_lived || children;
        free(list);
    }
}
