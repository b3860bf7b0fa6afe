/* The PMIx client, a module of its own. libpmix talks to a server in the launcher's daemon on this node.
 *
 * PMIx waits, perhaps for ever, for a key that was never put. So at each fence every rank puts one line, which holds
 * all its values so far, and only such lines are asked for.
 *
 * The first fence moves no lines. A get then fetches one rank's line from that rank's daemon, without troubling
 * the rank, so memory follows the peers that are used.
 *
 * The client is finalized whenever MPI closes, and connects again for a later session. The daemons keep the lines. */
#include "base/error.h"
#include "boot/launcher.h"
#include "boot/pmi.h"

#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LINE_KEY "godwit.%d"

static struct job *own_job;
static void (*explain)(const char *format, ...);
static pmix_proc_t self;
static char *own_line;
static int fences;
static bool is_connected;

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

/* The launcher gives its own keys at the start, so no server is asked for one that is missing. */
static pmix_status_t value_get(pmix_rank_t rank, const char *key, pmix_value_t **value)
{
    pmix_info_t no_request = flag(PMIX_OPTIONAL, !strncmp(key, "pmix", 4));
    pmix_proc_t owner = self;

    owner.rank = rank;
    return PMIx_Get(&owner, key, &no_request, 1, value);
}

/* -1 if there is none. */
static int number_get(pmix_rank_t rank, const char *key)
{
    pmix_value_t *value;
    pmix_status_t status;
    int number = -1;

    if (value_get(rank, key, &value) != PMIX_SUCCESS)
        return -1;
    PMIX_VALUE_GET_NUMBER(status, value, number, int);
    PMIX_VALUE_RELEASE(value);
    return status == PMIX_SUCCESS ? number : -1;
}

/* The caller frees the text. */
static int text_get(int rank, const char *key, char **text)
{
    pmix_value_t *value;
    pmix_status_t status = value_get((pmix_rank_t)rank, key, &value);

    if (status == PMIX_SUCCESS) {
        if (value->type == PMIX_STRING && value->data.string) {
            *text = value->data.string;
            value->data.string = NULL;
        } else {
            status = PMIX_ERR_TYPE_MISMATCH;
        }
        PMIX_VALUE_RELEASE(value);
    }
    if (status == PMIX_SUCCESS)
        return OK;
    explain("PMIx_Get of rank %d's \"%s\" failed with %s. See the launcher's own messages.", rank, key,
            PMIx_Error_string(status));
    return ERR_OTHER;
}

/* libpmix 4.2 knows PMIX_NODEID only for some ranks, so nodes go by host name. */
static int client_describe(int nodes[])
{
    own_job->program = number_get(self.rank, PMIX_APPNUM);
    own_job->universe_size = number_get(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE);
    nodes[0] = -1;
    return OK;
}

static int client_host(int rank, char name[BOOT_VALUE_LIMIT])
{
    char *text;

    TRY(text_get(rank, PMIX_HOSTNAME, &text));
    snprintf(name, BOOT_VALUE_LIMIT, "%s", text);
    free(text);
    return OK;
}

static pmix_status_t server_connect(void)
{
    pmix_status_t status = PMIx_Init(&self, NULL, 0);

    is_connected = status == PMIX_SUCCESS;
    return status;
}

static int server_reconnect(void)
{
    char rank[sizeof "2147483647"];

    if (is_connected)
        return OK;
    snprintf(rank, sizeof rank, "%d", own_job->rank);
    setenv("PMIX_RANK", rank, true);

    pmix_status_t status = server_connect();

    setenv("PMIX_RANK", LAUNCHER_TAKEN, true);
    return outcome("PMIx_Init", status);
}

static int client_announce(bool is_open)
{
    if (is_open)
        return server_reconnect();
    is_connected = false;
    return outcome("PMIx_Finalize", PMIx_Finalize(NULL, 0));
}

/* A daemon may leave with its last rank, so no rank goes on while another still fetches what it needs to start. */
static int client_settle(void)
{
    return own_job->node_count > 1 ? outcome("PMIx_Fence", PMIx_Fence(NULL, 0, NULL, 0)) : OK;
}

static void client_abort(int status)
{
    if (server_reconnect() == OK)
        PMIx_Abort(pmi_abort_status(status), "the MPI program aborted", NULL, 0);
}

static int client_put(const char *key, const char *value)
{
    char *longer;

    if (asprintf(&longer, "%s=%s %s", key, value, own_line ? own_line : "") < 0)
        return outcome("PMIx_Put", PMIX_ERR_NOMEM);
    free(own_line);
    own_line = longer;
    return OK;
}

/* Daemons keep what they fetched of a rank and would miss its later lines, so later fences deliver them all. */
static int client_fence(void)
{
    pmix_value_t line = {.type = PMIX_STRING, .data.string = own_line ? own_line : " "};
    pmix_info_t collect = flag(PMIX_COLLECT_DATA, fences > 0);
    pmix_key_t name;

    snprintf(name, sizeof name, LINE_KEY, ++fences);
    TRY(outcome("PMIx_Put", PMIx_Put(PMIX_GLOBAL, name, &line)));
    TRY(outcome("PMIx_Commit", PMIx_Commit()));
    return outcome("PMIx_Fence", PMIx_Fence(NULL, 0, &collect, 1));
}

static int client_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    pmix_key_t name;
    char *line;

    snprintf(name, sizeof name, LINE_KEY, fences);
    TRY(text_get(rank, name, &line));

    bool is_found = pmi_field(line, key, value, BOOT_VALUE_LIMIT);

    free(line);
    if (is_found)
        return OK;
    explain(LAUNCHER_NO_VALUE, rank, key);
    return ERR_OTHER;
}

__attribute__((visibility("default"))) pmix_attach godwit_pmix;

int godwit_pmix(const struct launcher **launcher, struct job *filled, void (*explainer)(const char *format, ...))
{
    static const struct launcher client = {.describe = client_describe,
                                           .host = client_host,
                                           .announce = client_announce,
                                           .starts_thread = true,
                                           .settle = client_settle,
                                           .abort = client_abort,
                                           .put = client_put,
                                           .fence = client_fence,
                                           .get = client_get};
    /* After a failure, a second PMIx_Init would succeed with a job of one. */
    static pmix_status_t status;

    own_job = filled;
    explain = explainer;
    if (status == PMIX_SUCCESS)
        status = server_connect();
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
