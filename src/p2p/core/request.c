#include "p2p/core/request.h"

#include "base/error.h"
#include "base/memory.h"

enum { POOL_GROWTH = 32 };

static const struct request_kind sent_kind;

const char *latest_loss = "another rank of this collective has lost a connection. See its message.";
struct table request_table;
struct request *request_pool;
uint64_t requests_finished, watched_requests_finished;
struct request request_sent = {.state = REQUEST_DONE, .kind = &sent_kind, .status = {.source = ANY, .tag = ANY}};

void request_open(void)
{
    if (!request_table.size)
        table_add(&request_table, &request_sent);
}

OUT_OF_LINE void request_pool_grow(void)
{
    struct request *batch = memory_zeroed(POOL_GROWTH, sizeof *batch);

    for (struct request *request = batch; request != batch + POOL_GROWTH; request++) {
        request->id = table_add(&request_table, request);
        request->owner = request_pool;
        request_pool = request;
    }
}

static void free_when_finished(struct request *request)
{
    request_free(request);
}

void request_abandon(struct request *request)
{
    if (request->state == REQUEST_ACTIVE)
        request->finished = free_when_finished;
    else if (request != &request_sent)
        request_free(request);
}

bool request_is_abandoned(const struct request *request)
{
    return request->state == REQUEST_ACTIVE && request->finished == free_when_finished;
}

static void note_when_finished(struct request *request)
{
    request->finished = NULL;
    request->state = REQUEST_DONE;
    watched_requests_finished++;
}

void request_watch(struct request *request, bool watched)
{
    if (!request_is_hidden(request))
        request->finished = watched ? note_when_finished : NULL;
}

bool request_is_hidden(const struct request *request)
{
    return request->finished && request->finished != note_when_finished;
}

static int finish_at_once(struct request *request)
{
    request->status = (struct status){.source = NOBODY, .tag = ANY};
    request_finish(request);
    return OK;
}

OUT_OF_LINE struct request *request_for_nobody(struct team *team, bool persistent)
{
    static const struct request_kind kind = {.start = finish_at_once};
    struct request *request = request_new(&kind, team, buffer_of_bytes(NULL, 0));

    finish_at_once(request);
    return persistent ? request_persist(request) : request;
}

void request_finish_empty(struct request *request)
{
    request->status = STATUS_EMPTY;
    request_finish(request);
}

void request_finish_cancelled(struct request *request)
{
    request->status = (struct status){.source = ANY, .tag = ANY, .cancelled = true};
    request_finish(request);
}

void request_finish_lost(struct request *request)
{
    request->status = (struct status){.source = ANY, .tag = ANY, .error = ERR_PROC_ABORTED};
    request_finish(request);
}

int status_fail(const struct status *status)
{
    if (status->error == ERR_PROC_ABORTED)
        return FAIL(ERR_PROC_ABORTED, "%s", latest_loss);
    if (status->error == ERR_NOT_SAME && status->sent < status->bytes)
        return FAIL(ERR_NOT_SAME,
                    "another rank gave %zu bytes of this collective where %zu were due. Give counts and datatypes that "
                    "agree on all ranks.",
                    status->sent, status->bytes);
    if (status->error != ERR_TRUNCATE)
        return FAIL(status->error, "the operation failed on this rank. Check the arguments that began it.");
    if (status->tag == ANY)
        return FAIL(ERR_TRUNCATE,
                    "a %zu-byte block of this collective does not fit its %zu-byte buffer. Give counts and datatypes "
                    "that agree on all ranks.",
                    status->sent, status->bytes);
    return FAIL(ERR_TRUNCATE,
                "a %zu-byte message from rank %d (tag %d) does not fit the %zu-byte buffer. Receive with a larger "
                "count, or size it with MPI_Probe.",
                status->sent, status->source, status->tag, status->bytes);
}
