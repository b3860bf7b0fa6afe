#include "cmd/mpiexec/descendants.h"

#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    pid_t pid, parent;
};

/* The file reads "PID (NAME) STATE PARENT ...", and NAME may hold any character. */
static bool process_read(const char *name, struct process *process)
{
    char text[512];

    snprintf(text, sizeof text, "/proc/%s/stat", name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[MAX(length, 0)] = '\0';

    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < 4)
        return false;
    *process = (struct process){(pid_t)strtol(text, NULL, 10), (pid_t)strtol(name_end + 4, NULL, 10)};
    return true;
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

/* Parents come before their children. The caller frees the list. */
static size_t descendants_list(struct process **list)
{
    size_t count = processes_list(list), found = 0;
    struct process *all = *list;

    for (size_t visited = 0; visited <= found; visited++) {
        pid_t parent = visited ? all[visited - 1].pid : getpid();

        for (size_t i = found; i < count; i++)
            if (all[i].parent == parent) {
                struct process child = all[i];

                all[i] = all[found];
                all[found++] = child;
            }
    }
    return found;
}

bool descendants_signal(int signal_number)
{
    struct process *list;
    size_t count = descendants_list(&list);

    for (size_t i = 0; i < count; i++)
        kill(list[i].pid, signal_number);
    free(list);
    return count;
}

/* Each round reaps this process's own children, and inherits theirs, along with any born since the listing. */
void descendants_kill(void)
{
    for (bool reaped = true; reaped;) {
        struct process *list;
        size_t count = descendants_list(&list), children = 0;

        for (size_t i = 0; i < count; i++)
            if (!kill(list[i].pid, SIGKILL) && list[i].parent == getpid())
                list[children++] = list[i];
        for (size_t i = 0; i < children; i++)
            waitpid(list[i].pid, NULL, 0);
        reaped = children;
        free(list);
    }
}
