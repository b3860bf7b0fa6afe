/* Finds the launcher from the environment, and works out the job's nodes from what it tells.
 *
 * PMI_FD leads to a PMI-1 launcher, and otherwise PMIX_RANK to a PMIx one. A rank belongs to one process, which
 * marks both variables as taken. An MPI program that it starts is then a job of its own, unless a launcher that it
 * starts sets one of them afresh. */
#include "boot/boot.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/random.h"
#include "base/text.h"
#include "base/thread.h"
#include "boot/farewell.h"
#include "boot/jobs.h"
#include "boot/launcher.h"
#include "boot/module.h"
#include "boot/nodes.h"
#include "boot/pmi.h"
#include "boot/store.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAPPING_KEY "mapping%zu"

struct job job = {.size = 1, .program = -1, .universe_size = -1, .node_count = 1, .local_size = 1, .machine_size = 1};

static const struct launcher *launcher;
static pid_t owner;
static struct store own_store;
static int *nodes; /* by rank; NULL until `job` is filled */

int variable_number(const char *name)
{
    const char *text = getenv(name);
    char *end;

    if (!text)
        return -1;
    long number = strtol(text, &end, 10);
    return end == text || *end || number < 0 || number > INT_MAX ? -1 : (int)number;
}

static bool variable_is(const char *name, const char *wanted)
{
    const char *text = getenv(name);

    return text && !strcmp(text, wanted);
}

static int alone_put(const char *key, const char *value)
{
    store_put(&own_store, key, value);
    return OK;
}

static int alone_fence(void)
{
    return OK;
}

static int alone_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    const char *found = store_get(&own_store, key);

    if (found && snprintf(value, BOOT_VALUE_LIMIT, "%s", found) < BOOT_VALUE_LIMIT)
        return OK;
    return FAIL(ERR_OTHER, LAUNCHER_NO_VALUE, rank, key);
}

static int alone_describe(int found[])
{
    cpu_set_t cpus;

    found[0] = 0;
    job.universe_size = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : -1;
    return OK;
}

static const struct launcher alone = {
    .describe = alone_describe, .put = alone_put, .fence = alone_fence, .get = alone_get};

/* The variable, if any, which shows that a launcher may have started other ranks beside this one. */
static const char *unreachable_launcher_sign(void)
{
    static const char *const sizes[] = {"PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"};

    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (variable_number(sizes[i]) > 1)
            return sizes[i];
    return getenv("PMI_PORT") ? "PMI_PORT" : NULL;
}

static int pmix_load(void)
{
    const char *remedy = "Build Godwit where PMIx's headers are installed (libpmix-dev), and have libpmix on each host";
    void *entry;
    int failure = module_load("pmix", &entry);

    if (!failure) {
        remedy = "Put the folder of the launcher's own libpmix in LD_LIBRARY_PATH";

        struct thread_defaults before = thread_defaults_override();

        failure = AVOIDING_STDIO(((pmix_attach *)entry)(&launcher, &job, error_explain));
        thread_defaults_restore(&before);
    }
    if (!failure)
        return OK;
    return FAIL(ERR_OTHER,
                "PMIX_RANK=%s shows a PMIx launcher, but it cannot be reached: %s. %s; or start the job with Godwit's "
                "mpiexec or srun --mpi=pmi2. To run one rank alone, set PMI_FD=-1.",
                getenv("PMIX_RANK"), error_explanation(), remedy);
}

static int launcher_choose(void)
{
    bool pmi_is_taken = variable_is("PMI_FD", LAUNCHER_TAKEN), pmix_is_taken = variable_is("PMIX_RANK", LAUNCHER_TAKEN);

    if (!variable_is("PMI_FD", "-1")) {
        bool has_pmix = getenv("PMIX_RANK") && !pmix_is_taken;

        /* A PMIx launcher that a rank started has closed the descriptor, and passed its variable on. */
        if (getenv("PMI_FD") && !pmi_is_taken && (!has_pmix || pmi_socket_is_open()))
            return pmi_attach(&launcher);
        if (has_pmix)
            return pmix_load();

        const char *sign = pmi_is_taken || pmix_is_taken ? NULL : unreachable_launcher_sign();

        if (sign)
            return FAIL(ERR_OTHER,
                        "%s=%s shows a launcher that serves neither PMI-1 on PMI_FD nor PMIx, so the ranks cannot find "
                        "each other. Start the job with Godwit's mpiexec, srun --mpi=pmi2 or srun --mpi=pmix; to run "
                        "one rank alone, set PMI_FD=-1.",
                        sign, getenv(sign));
    }
    launcher = &alone;
    return OK;
}

/* A destructor runs after the application's exit handlers, one of which may close MPI. */
static __attribute__((destructor)) void launcher_leave(void)
{
    if (launcher && launcher->leave && getpid() == owner)
        launcher->leave();
}

static int launcher_attach(void)
{
    static const char *const leads[] = {"PMI_FD", "PMIX_RANK"};

    TRY(launcher_choose());
    owner = getpid();
    for (size_t i = 0; i < COUNT_OF(leads); i++)
        if (launcher != &alone && getenv(leads[i]))
            setenv(leads[i], LAUNCHER_TAKEN, true);
    return OK;
}

/* A rank's node is the lowest rank with the same host name. */
static int nodes_by_host_name(int found[])
{
    char name[BOOT_VALUE_LIMIT], word[sizeof "2147483647"];
    struct store hosts = {0};
    int error = OK;

    for (int rank = 0; rank < job.size; rank++) {
        error = launcher->host ? launcher->host(rank, name) : boot_get(rank, "host", name);
        if (error)
            break;

        const char *lowest = store_get(&hosts, name);

        found[rank] = lowest ? (int)strtol(lowest, NULL, 10) : rank;
        if (!lowest) {
            snprintf(word, sizeof word, "%d", rank);
            store_put(&hosts, name, word);
        }
    }
    store_clear(&hosts);
    return error;
}

/* A mapping may be longer than a value, so it goes in pieces. */
static int mapping_publish(int found[])
{
    char key[PMI_KEY_LIMIT], piece[BOOT_VALUE_LIMIT];
    int error = OK;

    TRY(nodes_by_host_name(found));
    nodes_renumber(found, job.size);

    char *mapping = nodes_format(found, job.size);

    for (size_t at = 0, length = strlen(mapping); at < length && !error; at += sizeof piece - 1) {
        snprintf(key, sizeof key, MAPPING_KEY, at);
        snprintf(piece, sizeof piece, "%s", mapping + at);
        error = boot_put(key, piece);
    }
    free(mapping);
    return error;
}

static int mapping_fetch(int found[])
{
    char key[PMI_KEY_LIMIT], piece[BOOT_VALUE_LIMIT];
    struct text mapping = {0};
    int error;

    do {
        snprintf(key, sizeof key, MAPPING_KEY, mapping.length);
        error = boot_get(0, key, piece);
        text_print(&mapping, "%s", error ? "" : piece);
    } while (!error && *piece && !strstr(mapping.bytes + mapping.length - MIN(mapping.length, 2), "))"));
    if (!error && !pmi_mapping_parse(mapping.bytes, job.size, found))
        error = FAIL(ERR_OTHER, LAUNCHER_NO_VALUE, 0, key);
    free(mapping.bytes);
    return error;
}

/* For a launcher that knows neither a mapping nor the hosts. Only rank 0 reads every name: if all did, the launcher's
 * work would grow with the square of the job. */
static int nodes_by_exchange(int found[])
{
    char name[HOST_NAME_MAX + 1] = "";

    gethostname(name, HOST_NAME_MAX);
    TRY(boot_put("host", name));
    TRY(boot_fence());
    if (job.rank == 0)
        TRY(mapping_publish(found));
    TRY(boot_fence());
    return job.rank == 0 ? OK : mapping_fetch(found);
}

static void local_ranks_count(void)
{
    job.local_size = 0;
    for (int rank = 0; rank < job.size; rank++) {
        if (rank == job.rank)
            job.local_rank = job.local_size;
        job.local_size += nodes[rank] == nodes[job.rank];
    }
}

static int job_fill(void)
{
    int *found = memory_zeroed((size_t)job.size, sizeof *found);

    job.machine_size = 0;

    int failure = launcher->describe ? launcher->describe(found) : OK;

    if (!failure && found[0] < 0)
        failure = launcher->host ? nodes_by_host_name(found) : nodes_by_exchange(found);
    if (failure) {
        free(found);
        return failure;
    }
    job.id = random_bits();
    nodes = found;
    job.node_count = nodes_renumber(nodes, job.size);
    local_ranks_count();
    if (job.node_count == 1)
        job.machine_size = job.size;
    return OK;
}

int boot_open(void)
{
    if (!launcher)
        TRY(launcher_attach());
    if (!nodes)
        TRY(job_fill());
    if (!launcher->starts_thread)
        return launcher->announce ? launcher->announce(true) : OK;

    struct thread_defaults before = thread_defaults_override();
    int error = AVOIDING_STDIO(launcher->announce(true));

    thread_defaults_restore(&before);
    return error;
}

size_t boot_archive_bytes(void)
{
    return launcher && launcher->needs_archive ? archive_bytes() : 0;
}

int boot_settle(const char *key, void *archive)
{
    archive_open(archive, key);
    return launcher->settle ? launcher->settle() : OK;
}

void boot_close(void)
{
    if (launcher->announce && getpid() == owner)
        launcher->announce(false);
}

bool boot_excuses_absent(void)
{
    return launcher->is_mpiexec;
}

bool boot_drop_absent(void)
{
    char value[BOOT_VALUE_LIMIT];

    if (!job.by_session || !launcher->is_mpiexec || boot_get(0, PMI_KEY_LAST_ABSENT, value))
        return false;
    for (int rank; (rank = (int)strtol(value, NULL, 10)) >= 0 && rank < job.size && nodes[rank] != NODE_ABSENT;) {
        nodes[rank] = NODE_ABSENT;
        job.absent_count++;
        if (boot_get(rank, PMI_KEY_ABSENT, value))
            break;
    }
    local_ranks_count();
    return true;
}

int boot_first_rank(void)
{
    int rank = 0;

    while (nodes[rank] == NODE_ABSENT)
        rank++;
    return rank;
}

int boot_node(int rank)
{
    return rank < job.size ? nodes[rank] : foreigner_of(rank)->node;
}

int boot_put(const char *key, const char *value)
{
    return launcher->put(key, value);
}

int boot_fence(void)
{
    return launcher->fence();
}

int boot_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    if (rank < job.size)
        return launcher->get(rank, key, value);
    /* It begins with the kind of network. */
    snprintf(value, BOOT_VALUE_LIMIT, "%s", strchr(foreigner_of(rank)->business_card, ',') + 1);
    return OK;
}

void launcher_abort(int status, bool has_flushed)
{
    if (!launcher)
        launcher_attach();
    if (launcher && launcher->abort && launcher->is_mpiexec != has_flushed)
        launcher->abort(status);
}
