/* The PMI-1 client. The launcher leaves a connected socket in PMI_FD, and every call is one line out and one back.
 *
 * The socket serves one process at a time. So the process that takes it closes it on exec and sets PMI_FD to -1,
 * which makes any MPI program that it starts a job of its own. */
#include "boot/boot.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/pmi.h"
#include "boot/store.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define INIT_REQUEST "cmd=init pmi_version=1 pmi_subversion=1"

struct job job = {.size = 1, .program = -1, .universe_size = -1, .node_count = 1, .local_size = 1, .machine_size = 1};

static enum { LAUNCHER_UNKNOWN, LAUNCHER_NONE, LAUNCHER_GODWIT, LAUNCHER_OTHER } launcher;
static int launcher_socket = -1;
static pid_t socket_owner;
static bool is_open;
static char store_name[PMI_NAME_LIMIT + 1] = PMI_GODWIT_STORE;
static char reply[PMI_LINE_LIMIT];
static struct store own_store;
static int *nodes; /* by rank; NULL until `job` is filled */

static int launcher_lost(const char *why)
{
    return FAIL(ERR_OTHER, "lost the connection to the launcher: %s. See the launcher's own messages.", why);
}

static int reply_read(const char *expected)
{
    char command[PMI_KEY_LIMIT];
    size_t length = 0;

    while (!length || reply[length - 1] != '\n') {
        if (length == sizeof reply - 1)
            return launcher_lost("its reply is too long");
        ssize_t count = read(launcher_socket, reply + length, sizeof reply - 1 - length);
        if (count > 0)
            length += (size_t)count;
        else if (!count || errno != EINTR)
            return launcher_lost(count ? strerror(errno) : "it hung up");
    }
    reply[length - 1] = '\0';
    if (!pmi_field(reply, "cmd", command, sizeof command) || strcmp(command, expected) != 0 ||
        pmi_number(reply, "rc", 0))
        return FAIL(ERR_OTHER, "the launcher answered \"%s\" where a successful \"%s\" was due. See its own messages.",
                    reply, expected);
    return OK;
}

/* Sends one line and, unless `expected` is NULL, leaves the answer of that name in `reply`. */
static PRINTF(2, 3) int request(const char *expected, const char *format, ...)
{
    char line[PMI_LINE_LIMIT];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    for (size_t sent = 0; sent < length;) {
        ssize_t count = send(launcher_socket, line + sent, length - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EINTR)
            return launcher_lost(strerror(errno));
    }
    return expected ? reply_read(expected) : OK;
}

/* -1 unless the variable holds a count. */
static int variable_number(const char *name)
{
    const char *text = getenv(name);
    char *end;

    if (!text)
        return -1;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

/* The variable, if any, which shows that a launcher without PMI_FD may have started other ranks beside this one. */
static const char *unreachable_launcher_sign(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (variable_number(sizes[i]) > 1)
            return sizes[i];
    if (getenv("PMIX_RANK") && variable_number("OMPI_COMM_WORLD_SIZE") != 1)
        return "PMIX_RANK";
    return getenv("PMI_PORT") ? "PMI_PORT" : NULL;
}

static void finalize_at_exit(void)
{
    if (!is_open && getpid() == socket_owner)
        request("finalize_ack", "cmd=finalize");
}

static int launcher_attach(void)
{
    const char *descriptor = getenv("PMI_FD"), *hints = getenv("PMI_GODWIT");
    const char *sign = descriptor ? NULL : unreachable_launcher_sign();
    struct stat status;

    if (sign)
        return FAIL(ERR_OTHER,
                    "%s=%s shows a launcher that does not serve PMI-1 on PMI_FD, so the ranks cannot find each other. "
                    "Start the job with Godwit's mpiexec or with srun --mpi=pmi2; to run one rank alone, unset %s.",
                    sign, getenv(sign), sign);
    if (!descriptor || !strcmp(descriptor, "-1")) {
        launcher = LAUNCHER_NONE;
        return OK;
    }
    int fd = variable_number("PMI_FD"), rank = variable_number("PMI_RANK"), size = variable_number("PMI_SIZE");
    if (fstat(fd, &status) || !S_ISSOCK(status.st_mode))
        return FAIL(ERR_OTHER,
                    "PMI_FD=%s is not an open socket, so the launcher cannot be reached. Make the script that starts "
                    "this program keep that descriptor open; to run one rank alone, set PMI_FD=-1.",
                    descriptor);
    if (rank < 0 || rank >= size)
        return FAIL(ERR_OTHER,
                    "PMI_RANK and PMI_SIZE do not name a rank of a job. Leave them as the launcher set them.");

    job.rank = rank;
    job.size = size;
    launcher_socket = fd;
    socket_owner = getpid();
    if (hints && strtoull(hints, NULL, 10) == status.st_ino) {
        launcher = LAUNCHER_GODWIT;
    } else {
        TRY(request("response_to_init", INIT_REQUEST));
        launcher = LAUNCHER_OTHER;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    /* Replacing a variable, unlike adding or removing one, does not disturb a getenv on another thread. */
    setenv("PMI_FD", "-1", true);
    return OK;
}

/* For a launcher that gives no mapping: a rank's node is the lowest rank with the same host name. */
static int nodes_by_host_name(int found[])
{
    char name[BOOT_VALUE_LIMIT] = "", word[PMI_KEY_LIMIT];
    struct store hosts = {0};

    gethostname(name, HOST_NAME_MAX);
    TRY(boot_put("host", name));
    TRY(boot_fence());
    for (int rank = 0; rank < job.size; rank++) {
        TRY(boot_get(rank, "host", name));
        snprintf(word, sizeof word, "%d", rank);
        if (!store_get(&hosts, name))
            store_put(&hosts, name, word);
        found[rank] = (int)strtol(store_get(&hosts, name), NULL, 10);
    }
    store_clear(&hosts);
    return OK;
}

static int job_ask(int found[])
{
    char mapping[PMI_LINE_LIMIT];

    TRY(request("my_kvsname", "cmd=get_my_kvsname"));
    pmi_field(reply, "kvsname", store_name, sizeof store_name);
    if (request("appnum", "cmd=get_appnum") == OK)
        job.program = pmi_number(reply, "appnum", -1);
    if (request("universe_size", "cmd=get_universe_size") == OK)
        job.universe_size = pmi_number(reply, "size", -1);
    if (request("get_result", "cmd=get kvsname=%s key=PMI_process_mapping", store_name) != OK ||
        !pmi_field(reply, "value", mapping, sizeof mapping) || !pmi_mapping_parse(mapping, job.size, found))
        TRY(nodes_by_host_name(found));
    atexit(finalize_at_exit);
    return OK;
}

static int job_read_hints(int found[])
{
    char *hints = getenv("PMI_GODWIT");

    if (hints) {
        job.program = (int)strtol(hints + strcspn(hints, " "), &hints, 10);
        job.universe_size = (int)strtol(hints, &hints, 10);
        if (pmi_mapping_parse(hints + strspn(hints, " "), job.size, found))
            return OK;
    }
    return FAIL(ERR_OTHER, "PMI_GODWIT is malformed. Use the mpiexec that came with this library.");
}

/* Launchers may skip node numbers. These are dense, in the order of each node's lowest rank. */
static void nodes_renumber(void)
{
    int *names = memory_zeroed((size_t)job.size, sizeof *names);

    job.node_count = 0;
    for (int rank = 0; rank < job.size; rank++) {
        int node = job.node_count - 1;

        while (node >= 0 && names[node] != nodes[rank])
            node--;
        if (node < 0)
            names[node = job.node_count++] = nodes[rank];
        nodes[rank] = node;
    }
    free(names);
}

static int job_fill(void)
{
    int *found = memory_zeroed((size_t)job.size, sizeof *found);
    int failure = launcher == LAUNCHER_GODWIT  ? job_read_hints(found)
                  : launcher == LAUNCHER_OTHER ? job_ask(found)
                                               : OK;

    if (failure) {
        free(found);
        return failure;
    }
    nodes = found;
    nodes_renumber();
    job.local_size = 0;
    for (int rank = 0; rank < job.size; rank++) {
        if (rank == job.rank)
            job.local_rank = job.local_size;
        job.local_size += nodes[rank] == nodes[job.rank];
    }
    bool is_forked = launcher == LAUNCHER_GODWIT && variable_number("PMI_GODWIT_MACHINE_RANKS") > 0;
    job.machine_size = job.node_count == 1 || is_forked ? job.size : 0;
    return OK;
}

int boot_open(void)
{
    if (launcher == LAUNCHER_UNKNOWN)
        TRY(launcher_attach());
    if (!nodes)
        TRY(job_fill());
    is_open = true;
    return launcher == LAUNCHER_GODWIT ? request(NULL, INIT_REQUEST " quiet=1") : OK;
}

void boot_close(void)
{
    is_open = false;
    if (launcher == LAUNCHER_GODWIT && getpid() == socket_owner)
        request(NULL, "cmd=finalize quiet=1");
}

int boot_node(int rank)
{
    return nodes[rank];
}

int boot_put(const char *key, const char *value)
{
    if (launcher == LAUNCHER_NONE) {
        store_put(&own_store, key, value);
        return OK;
    }
    bool quiet = launcher == LAUNCHER_GODWIT;
    return request(quiet ? NULL : "put_result", "cmd=put %skvsname=%s key=%s-%d value=%s", quiet ? "quiet=1 " : "",
                   store_name, key, job.rank, value);
}

int boot_fence(void)
{
    return launcher == LAUNCHER_NONE ? OK : request("barrier_out", "cmd=barrier_in");
}

int boot_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    if (launcher == LAUNCHER_NONE) {
        const char *found = store_get(&own_store, key);

        if (found && snprintf(value, BOOT_VALUE_LIMIT, "%s", found) < BOOT_VALUE_LIMIT)
            return OK;
    } else {
        TRY(request("get_result", "cmd=get kvsname=%s key=%s-%d", store_name, key, rank));
        if (pmi_field(reply, "value", value, BOOT_VALUE_LIMIT))
            return OK;
    }
    return FAIL(ERR_OTHER, "rank %d published no usable \"%s\". Run the same version of Godwit on all ranks.", rank,
                key);
}

void boot_abort(int status)
{
    if (launcher == LAUNCHER_UNKNOWN)
        launcher_attach();
    /* A flush can block behind a slow reader. Godwit's mpiexec allows a second for it, so it can be told first. */
    if (launcher == LAUNCHER_GODWIT)
        signal(SIGTERM, SIG_IGN);
    else
        fflush(stdout);
    if (launcher == LAUNCHER_GODWIT || launcher == LAUNCHER_OTHER)
        request(NULL, "cmd=abort exitcode=%d", launcher == LAUNCHER_GODWIT ? status : pmi_abort_status(status));
    fflush(stdout);
    _exit(pmi_abort_status(status));
}
