#include "boot/children.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/program.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "boot/family.h"
#include "boot/lifeline.h"
#include "boot/module.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNNING = -1, STATUS_SIGNAL = 128, LIFELINE_FD = STDERR_FILENO + 1 };

static struct child {
    pid_t pid;
    int ranks, status;
    bool abandoned;
} * children;
static int child_count;
static bool awaits_at_exit;
static int own_lifeline[2] = {-1, -1};

/* A child that the application has reaped counts as having succeeded. */
static int child_reap(struct child *child, int flags)
{
    int status = 0;

    if (child->status == RUNNING && TEMP_FAILURE_RETRY(waitpid(child->pid, &status, flags)) != 0)
        child->status = WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    return child->status;
}

static struct child *child_find(pid_t pid)
{
    struct child *child = &children[child_count - 1];

    while (child->pid != pid)
        child--;
    return child;
}

int child_status(pid_t child)
{
    return child_reap(child_find(child), WNOHANG);
}

void child_abandon(pid_t child)
{
    child_find(child)->abandoned = true;
    if (child_status(child) == RUNNING)
        kill(child, SIGKILL);
}

void children_await_at_exit(bool awaits)
{
    awaits_at_exit = awaits;
    if (!awaits || own_lifeline[0] < 0)
        return;
    TEMP_FAILURE_RETRY(send(own_lifeline[0], "", 1, MSG_NOSIGNAL));
    descriptor_close(&own_lifeline[0]);
    descriptor_close(&own_lifeline[1]);
}

/* The children end with this job. Where no mpiexec gives its lifeline, they end if this process dies with MPI open. */
static int lifeline_choose(void)
{
    int inherited = lifeline_find();

    if (inherited < 0 && own_lifeline[0] < 0)
        AVOIDING_STDIO(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, own_lifeline));
    return inherited < 0 ? own_lifeline[1] : inherited;
}

static void children_await(int own_status, void *unused)
{
    int failure = 0;

    (void)unused;
    fflush(NULL);
    for (struct child *child = children; child < children + child_count; child++)
        if (child_reap(child, 0) && !child->abandoned && !failure)
            failure = child->status;
    /* From a handler, this runs those that are left. */
    if (failure && !own_status)
        exit(failure);
}

/* A destructor runs after the application's exit handlers, one of which may finalize MPI. The handler that it adds
 * runs after all destructors, some of which write out what their libraries hold. */
static __attribute__((destructor)) void children_await_last(void)
{
    if (child_count && awaits_at_exit)
        on_exit(children_await, NULL);
}

/* The children are awaited at exit, so the library must still be there, whatever dlclose was called for. */
static void library_keep_loaded(void)
{
    Dl_info library;

    dladdr((void *)children_await, &library);
    dlopen(library.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

/* The caller's, but for those that `added` sets anew. The caller frees the list. */
static char **variables_join(char *added[], size_t count)
{
    size_t length = 0;

    while (environ[length])
        length++;

    char **list = memory_zeroed(length + count + 1, sizeof *list), **end = mempcpy(list, added, count * sizeof *list);

    for (char **variable = environ; *variable; variable++) {
        bool replaced = false;

        for (size_t i = 0; i < count; i++)
            replaced |= !strncmp(*variable, added[i], strcspn(added[i], "=") + 1);
        if (!replaced)
            *end++ = *variable;
    }
    return list;
}

int child_start(char **arguments, int ranks, const char *port, pid_t *child)
{
    char path[PATH_MAX], parent[BOOT_VALUE_LIMIT], siblings[sizeof FAMILY_SIBLINGS + 16], stats[PATH_MAX];
    char provider[BOOT_VALUE_LIMIT], line[LIFELINE_TEXT_BYTES], *added[5] = {parent, siblings, line};
    size_t count = 3;
    int running = 0, lifeline = lifeline_choose();

    TRY(prefix_path("bin/mpiexec", path));
    for (int i = 0; i < child_count; i++)
        running += child_reap(&children[i], WNOHANG) == RUNNING ? children[i].ranks : 0;
    snprintf(parent, sizeof parent, FAMILY_PORT "=%s", port);
    snprintf(siblings, sizeof siblings, FAMILY_SIBLINGS "=%d", running);
    lifeline_describe(lifeline, LIFELINE_FD, line);
    if (settings.stats)
        snprintf(added[count++] = stats, sizeof stats, "GODWIT_STATS=%s/spawn-%d-%d", settings.stats, job.rank,
                 child_count);
    if (settings.ofi_provider)
        snprintf(added[count++] = provider, sizeof provider, "GODWIT_OFI_PROVIDER=%s", settings.ofi_provider);

    char **variables = variables_join(added, count);

    arguments[0] = path;

    int descriptors[] = {-1, STDOUT_FILENO, STDERR_FILENO, [LIFELINE_FD] = lifeline};
    int cause = program_start(path, arguments, variables, descriptors, LIFELINE_FD + (lifeline >= 0), child);

    arguments[0] = NULL;
    free(variables);
    if (cause)
        return FAIL(ERR_SPAWN, "cannot run %s, which spawning needs: %s. Install all of Godwit, and check ulimit -u.",
                    path, strerror(cause));
    if (!child_count)
        library_keep_loaded();
    children = memory_resize(children, (size_t)child_count + 1, sizeof *children);
    children[child_count++] = (struct child){*child, ranks, RUNNING, false};
    return OK;
}

char *boot_take_parent_port(void)
{
    const char *port = getenv(FAMILY_PORT);

    if (!port || !*port)
        return NULL;

    char *taken = memory_string(port);

    setenv(FAMILY_PORT, "", true);
    return taken;
}
