/* The PMIx client, a module of its own. libpmix talks to a server in the launcher's daemon on this node.
 *
 * The first fence moves no values. A get then fetches one rank's values from that rank's daemon, without troubling
 * the rank, so memory follows the peers that are used. */
#include "base/error.h"
#include "boot/launcher.h"
#include "boot/pmi.h"

#include <pmix.h>
#include <stdio.h>

static struct job *own_job;
static void (*explain)(const char *format, ...);
static pmix_proc_t self;

static int outcome(const char *call, pmix_status_t status)
{
    if (status == PMIX_SUCCESS)
        return OK;
    explain("%s failed with %s. See the launcher's own messages.", call, PMIx_Error_string(status));
    return ERR_OTHER;
}

static pmix_info_t flag(const char *key, bool is_set)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = is_set}};

    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

/* A number that the launcher gave at the start, or -1. */
static int number_get(pmix_rank_t rank, const char *key)
{
    pmix_info_t no_request = flag(PMIX_OPTIONAL, true);
    pmix_proc_t owner = self;
    pmix_value_t *value;
    pmix_status_t status;
    int number = -1;

    owner.rank = rank;
    if (PMIx_Get(&owner, key, &no_request, 1, &value) != PMIX_SUCCESS)
        return -1;
    PMIX_VALUE_GET_NUMBER(status, value, number, int);
    PMIX_VALUE_RELEASE(value);
    return status == PMIX_SUCCESS ? number : -1;
}

static int client_describe(int nodes[])
{
    own_job->program = number_get(self.rank, PMIX_APPNUM);
    own_job->universe_size = number_get(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);
    for (int rank = 0; rank < own_job->size && nodes[0] >= 0; rank++)
        if ((nodes[rank] = number_get((pmix_rank_t)rank, PMIX_NODEID)) < 0)
            nodes[0] = -1;
    return OK;
}

/* A daemon may leave with its last rank, so no rank leaves while another might still fetch its values. */
static int client_announce(bool is_open)
{
    return is_open || own_job->node_count == 1 ? OK : outcome("PMIx_Fence", PMIx_Fence(NULL, 0, NULL, 0));
}

static void client_finalize(void)
{
    PMIx_Finalize(NULL, 0);
}

static void client_abort(int status)
{
    fflush(stdout);
    PMIx_Abort(pmi_abort_status(status), "the MPI program aborted", NULL, 0);
}

static int client_put(const char *key, const char *text)
{
    pmix_value_t value = {.type = PMIX_STRING, .data.string = (char *)text};
    pmix_key_t name;

    snprintf(name, sizeof name, "godwit.%s", key);
    return outcome("PMIx_Put", PMIx_Put(PMIX_GLOBAL, name, &value));
}

/* Daemons keep what they fetched of a rank and would miss its later values, so later fences deliver them all. */
static int client_fence(void)
{
    static int fences;
    pmix_info_t collect = flag(PMIX_COLLECT_DATA, fences++ > 0);

    TRY(outcome("PMIx_Commit", PMIx_Commit()));
    return outcome("PMIx_Fence", PMIx_Fence(NULL, 0, &collect, 1));
}

static int client_get(int rank, const char *key, char text[BOOT_VALUE_LIMIT])
{
    pmix_proc_t owner = self;
    pmix_value_t *value;
    pmix_key_t name;

    owner.rank = (pmix_rank_t)rank;
    snprintf(name, sizeof name, "godwit.%s", key);

    pmix_status_t status = PMIx_Get(&owner, name, NULL, 0, &value);

    if (status == PMIX_SUCCESS) {
        if (value->type != PMIX_STRING ||
            snprintf(text, BOOT_VALUE_LIMIT, "%s", value->data.string ? value->data.string : "") >= BOOT_VALUE_LIMIT)
            status = PMIX_ERR_TYPE_MISMATCH;
        PMIX_VALUE_RELEASE(value);
    }
    if (status == PMIX_SUCCESS)
        return OK;
    explain(LAUNCHER_NO_VALUE " PMIx_Get failed with %s.", rank, key, PMIx_Error_string(status));
    return ERR_OTHER;
}

__attribute__((visibility("default"))) pmix_attach godwit_pmix;

int godwit_pmix(const struct launcher **launcher, struct job *filled, void (*explainer)(const char *format, ...))
{
    static const struct launcher client = {client_describe, client_announce, client_finalize, client_abort,
                                           client_put,      client_fence,    client_get};
    /* After a failure, a second PMIx_Init would succeed with a job of one. */
    static pmix_status_t status;

    own_job = filled;
    explain = explainer;
    if (status == PMIX_SUCCESS)
        status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS) {
        explain("PMIx_Init of %s failed with %s", PMIx_Get_version(), PMIx_Error_string(status));
        return ERR_OTHER;
    }

    int size = number_get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);

    if (size < 1 || self.rank >= (pmix_rank_t)size) {
        explain("the PMIx server gave no job size");
        return ERR_OTHER;
    }
    own_job->rank = (int)self.rank;
    own_job->size = size;
    *launcher = &client;
    return OK;
}
