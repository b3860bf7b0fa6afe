/* Spawning. The root opens a port, has an mpiexec start the programs, and accepts their job there. */
#include "api/args.h"
#include "api/dynamic.h"
#include "base/settings.h"
#include "base/text.h"
#include "boot/children.h"
#include "coll/coll.h"
#include "comm/port.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The arguments that only the root reads. */
struct programs {
    int count;
    const char *const *commands;
    char ***arguments; /* NULL if no program has any */
    const int *asked;
    const MPI_Info *infos;
};

/* How many processes of one program were asked for, and how many are started. */
struct quota {
    int asked, started;
};

/* The most, up to `asked`, that a list of triplets such as "1,4:16:2" allows. */
static int soft_choose(const char *soft, int asked, int *chosen)
{
    const char *next = soft;
    char *end;

    *chosen = 0;
    do {
        int64_t bounds[3] = {0, 0, 1};
        size_t given = 0;

        do {
            bounds[given++] = strtol(next, &end, 10);
            if (end == next || llabs(bounds[given - 1]) > INT_MAX || !bounds[2])
                return FAIL(ERR_INFO_VALUE, "soft is \"%s\". Give counts or ranges, as in 1,4:16:2.", soft);
            end += strspn(end, " ");
            next = end + 1;
        } while (*end == ':' && given < COUNT_OF(bounds));

        int64_t first = bounds[0], last = bounds[given > 1], step = llabs(bounds[2]);
        int64_t top = MIN(MAX(first, last), asked), most = top - ((top - first) % step + step) % step;

        if (most >= MIN(first, last))
            *chosen = (int)MAX(*chosen, most);
    } while (*end == ',');
    if (*end)
        return FAIL(ERR_INFO_VALUE, "soft is \"%s\". Give counts or ranges, as in 1,4:16:2.", soft);
    return *chosen ? OK : FAIL(ERR_SPAWN, "soft is \"%s\", which allows none of 1 to %d. Widen it.", soft, asked);
}

static bool is_program(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* mpiexec looks for the command from the program's own folder, and then on PATH. What `path` or this process's folder
 * has, it is told in full. */
static void command_add(struct words *words, const char *command, const struct info *hints)
{
    const char *folders = info_get(hints, "path"), *wdir = info_get(hints, "wdir");
    char here[PATH_MAX], tried[3 * PATH_MAX];

    if (*command == '/' || !getcwd(here, sizeof here))
        folders = wdir = NULL;
    for (size_t length; folders && *folders; folders += length + (folders[length] == ':')) {
        length = strcspn(folders, ":");
        snprintf(tried, sizeof tried, "%s/%.*s/%s", *folders == '/' ? "" : here, (int)length, folders, command);
        if (is_program(tried)) {
            words_add(words, "%s", tried + (*folders == '/'));
            return;
        }
    }
    if (wdir)
        snprintf(tried, sizeof tried, "%s/%s", wdir, command);
    if (wdir && !is_program(tried) && is_program(command) && strchr(command, '/'))
        words_add(words, "%s/%s", here, command);
    else
        words_add(words, "%s", command);
}

/* Children inherit the root's environment, but not its initial error handler. */
static int errhandler_add(struct words *words, const struct info *hints)
{
    const char *asked = info_get(hints, "mpi_initial_errhandler");
    int64_t choice = INITIAL_FATAL;
    char name[CHOICE_LIMIT];

    if (asked && !choice_find(INITIAL_ERRHANDLERS, asked, &choice))
        return FAIL(ERR_INFO_VALUE, "mpi_initial_errhandler is \"%s\". Give one of " INITIAL_ERRHANDLERS ".", asked);
    if (choice == setting_initial_errhandler())
        return OK;
    choice_name(INITIAL_ERRHANDLERS, choice, name);
    words_add(words, "-env");
    words_add(words, "GODWIT_INITIAL_ERRHANDLER");
    words_add(words, "%s", name);
    return OK;
}

static int program_add(struct words *words, const struct programs *programs, int index, struct quota *quota)
{
    static const char *const keys[] = {"host", "hostfile", "wdir"}; /* which are mpiexec's options too */
    char **arguments = programs->arguments ? programs->arguments[index] : NULL;
    struct info *hints;
    int count = 0;

    TRY(arg_pointer(programs->commands[index], "command"));
    TRY(arg_info(programs->infos[index], &hints));
    if (quota->asked < 1)
        return FAIL(ERR_ARG, "maxprocs is %d. Pass 1 or more.", quota->asked);
    quota->started = quota->asked;
    if (info_get(hints, "soft"))
        TRY(soft_choose(info_get(hints, "soft"), quota->asked, &quota->started));
    if (index)
        words_add(words, ":");
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (info_get(hints, keys[i]))
            words_add(words, "--%s=%s", keys[i], info_get(hints, keys[i]));
    TRY(errhandler_add(words, hints));
    while (arguments && arguments[count])
        count++;
    words_add(words, "-n=%d", quota->started);
    words_add(words, "--words=%d", 1 + count);
    words_add(words, "--");
    command_add(words, programs->commands[index], hints);
    for (int i = 0; i < count; i++)
        words_add(words, "%s", arguments[i]);
    return OK;
}

static int arg_programs(const struct programs *programs)
{
    if (programs->count < 1)
        return FAIL(ERR_ARG, "the count of programs is %d. Pass 1 or more.", programs->count);
    TRY(arg_pointer(programs->commands, "array_of_commands"));
    TRY(arg_pointer(programs->asked, "array_of_maxprocs"));
    return arg_pointer(programs->infos, "array_of_info");
}

static int programs_start(const struct programs *programs, struct quota quotas[], const char *port, pid_t *child)
{
    struct words words = {NEW(char *), 1}; /* child_start fills in the first */
    int64_t ranks = 0;
    int error = OK;

    for (int i = 0; i < programs->count && !error; i++) {
        error = program_add(&words, programs, i, &quotas[i]);
        ranks += quotas[i].started;
    }
    if (!error)
        error = child_start(words.list, (int)MIN(ranks, INT_MAX), port, child);
    for (size_t i = 0; i < words.count; i++)
        free(words.list[i]);
    free(words.list);
    return error;
}

static int root_spawn(const struct programs *programs, struct quota quotas[], pid_t *child, int *socket)
{
    char port[PORT_NAME_LIMIT];

    for (int i = 0; i < programs->count; i++)
        quotas[i].asked = programs->asked[i];
    TRY(port_open(port));

    int error = programs_start(programs, quotas, port, child);

    if (!error)
        error = port_accept(port, *child, socket);
    port_close(port);
    return error;
}

/* The caller frees `quotas` either way. */
static int quotas_share(struct comm *comm, int root, int *count, struct quota **quotas)
{
    TRY(coll_broadcast(&comm->team, root, BYTES_OF(*count)));
    *quotas = memory_resize(*quotas, (size_t)*count, sizeof **quotas);
    return coll_broadcast(&comm->team, root, buffer_of_bytes(*quotas, (size_t)*count * sizeof **quotas));
}

static int spawn(const struct programs *programs, int root, struct comm *comm, struct comm **made, int errcodes[])
{
    struct quota *quotas = NULL;
    int count = 0, socket = -1, error = OK;
    pid_t child = 0;

    TRY(arg_rooted(comm, root));
    if (comm->team.rank == root && !(error = arg_programs(programs))) {
        count = programs->count;
        quotas = memory_zeroed((size_t)count, sizeof *quotas);
        error = root_spawn(programs, quotas, &child, &socket);
    }
    error = port_join(comm, root, error, socket, made);
    if (error && child)
        child_abandon(child);
    if (error == ERR_PORT || error == ERR_OTHER)
        error = ERR_SPAWN;
    if (quotas_share(comm, root, &count, &quotas) == OK && errcodes != MPI_ERRCODES_IGNORE)
        for (const struct quota *quota = quotas; quota < quotas + count; quota++)
            for (int i = 0; i < quota->asked; i++)
                *errcodes++ = !error && i < quota->started ? MPI_SUCCESS : MPI_ERR_SPAWN;
    free(quotas);
    return error;
}

int api_comm_spawn(const char *command, char *argv[], int maxprocs, MPI_Info info, int root, struct comm *comm,
                   struct comm **made, int errcodes[])
{
    return spawn(&(struct programs){1, &command, &argv, &maxprocs, &info}, root, comm, made, errcodes);
}

int api_comm_spawn_multiple(int count, char *commands[], char **argvs[], const int maxprocs[], const MPI_Info infos[],
                            int root, struct comm *comm, struct comm **made, int errcodes[])
{
    return spawn(&(struct programs){count, (const char *const *)commands, argvs, maxprocs, infos}, root, comm, made,
                 errcodes);
}
