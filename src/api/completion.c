/* The wait, test and get_status calls. Each is one of three ways of looking, at any, all or some of its requests. */
#include "api/request.h"
#include "p2p/progress/wait.h"

struct batch {
    int count;
    const MPI_Request *handles;
    MPI_Request *retired; /* the same array, unless the call only looks */
    MPI_Status *statuses; /* NULL if ignored */
    int reported;
    int failure; /* the code of the last request that failed, else MPI_SUCCESS */
};

INLINE struct batch batch_of(int count, MPI_Request handles[], MPI_Status *statuses)
{
    return (struct batch){.count = count,
                          .handles = handles,
                          .retired = handles,
                          .statuses = abi_status_ignored(statuses) ? NULL : statuses};
}

INLINE struct batch batch_to_look_at(int count, const MPI_Request handles[], MPI_Status *statuses)
{
    return (struct batch){
        .count = count, .handles = handles, .statuses = abi_status_ignored(statuses) ? NULL : statuses};
}

/* Every one of these calls begins here, even if it will have nothing to wait for. */
INLINE int arg_batch(const struct batch *batch)
{
    struct request *request;

    coalesce_end_bursts();
    TRY(arg_count(batch->count));
    TRY(arg_array(batch->handles, batch->count, "for the requests"));
    for (int i = 0; i < batch->count; i++)
        if (batch->handles[i] != MPI_REQUEST_NULL)
            TRY(arg_request(batch->handles[i], &request));
    return OK;
}

/* A null handle counts as inactive. */
INLINE enum request_state state_at(const struct batch *batch, int i)
{
    const struct request *request = request_of_handle(batch->handles[i]);

    return request ? request->state : REQUEST_INACTIVE;
}

static void report_nothing(MPI_Status *status)
{
    status_export(&STATUS_EMPTY, status);
    if (status && !abi_status_ignored(status))
        status->MPI_ERROR = MPI_SUCCESS;
}

/* For a request that is not active. */
INLINE int report(const struct batch *batch, int i, struct request *request, MPI_Status *status)
{
    int error = OK;

    if (!request || request->state == REQUEST_INACTIVE) {
        report_nothing(status);
    } else if (!batch->retired) {
        status_export(&request->status, status);
        error = request->status.error ? request_fail(request, status, false) : OK;
    } else if (request_retire(request, status, &error)) {
        batch->retired[i] = MPI_REQUEST_NULL;
    }
    return error;
}

/* The standard asks for MPI_ERROR only if some request failed, but programs read it after a success too. */
INLINE void report_next(struct batch *batch, int i, struct request *request)
{
    MPI_Status *status = batch->statuses ? &batch->statuses[batch->reported] : NULL;
    int error = report(batch, i, request, status);

    if (UNLIKELY(error))
        batch->failure = api_error_code(error);
    if (status)
        status->MPI_ERROR = UNLIKELY(error) ? api_error_code(error) : MPI_SUCCESS;
    batch->reported++;
}

/* The explanation is still that of the request that failed. */
INLINE int outcome(const struct batch *batch)
{
    return UNLIKELY(batch->failure) ? api_error_in_status(batch->failure) : OK;
}

/* ---- any ---- */

enum { ALL_ACTIVE = -1 };

/* The first that is done; or ALL_ACTIVE; or MPI_UNDEFINED if there is nothing to wait for. */
INLINE int first_done(const struct batch *batch)
{
    int found = MPI_UNDEFINED;

    for (int i = 0; i < batch->count; i++) {
        enum request_state state = state_at(batch, i);

        if (state == REQUEST_DONE)
            return i;
        if (state == REQUEST_ACTIVE)
            found = ALL_ACTIVE;
    }
    return found;
}

INLINE bool has_one_done(const struct batch *batch, uint64_t finished, uint64_t *seen, int *found)
{
    if (*seen != finished) {
        *seen = finished;
        *found = first_done(batch);
    }
    return *found != ALL_ACTIVE;
}

static void batch_watch(const struct batch *batch, bool watched)
{
    for (int i = 0; i < batch->count; i++)
        if (state_at(batch, i) == REQUEST_ACTIVE)
            request_watch(request_of_handle(batch->handles[i]), watched);
}

/* Looking through a long array whenever any request finishes would take the product of their numbers. */
static OUT_OF_LINE int await_one_of_many(const struct batch *batch)
{
    uint64_t seen = watched_requests_finished;
    int found = ALL_ACTIVE;

    batch_watch(batch, true);
    WAIT_UNTIL(has_one_done(batch, watched_requests_finished, &seen, &found));
    batch_watch(batch, false);
    return found;
}

static int await_first_done(const struct batch *batch)
{
    enum { MANY = 256 };
    uint64_t seen = requests_finished;
    int found = first_done(batch);

    if (UNLIKELY(batch->count > MANY) && found == ALL_ACTIVE)
        return await_one_of_many(batch);
    WAIT_UNTIL(has_one_done(batch, requests_finished, &seen, &found));
    return found;
}

INLINE int report_any(const struct batch *batch, int found, int *index)
{
    *index = found == ALL_ACTIVE ? MPI_UNDEFINED : found;
    if (found == MPI_UNDEFINED)
        report_nothing(batch->statuses);
    return found >= 0 ? report(batch, found, request_of_handle(batch->handles[found]), batch->statuses) : OK;
}

INLINE int test_any(struct batch batch, int *index, int *flag)
{
    TRY(arg_batch(&batch));

    int found = first_done(&batch);

    if (found == ALL_ACTIVE && progress_test())
        found = first_done(&batch);
    *flag = found != ALL_ACTIVE;
    return report_any(&batch, found, index);
}

int api_wait(MPI_Request *handle, MPI_Status *status)
{
    struct batch batch = batch_of(1, handle, status);

    TRY(arg_batch(&batch));

    struct request *request = request_of_handle(*handle);

    if (request)
        wait_for_request(request);
    return report(&batch, 0, request, status);
}

int api_waitany(int count, MPI_Request handles[], int *index, MPI_Status *status)
{
    struct batch batch = batch_of(count, handles, status);

    TRY(arg_batch(&batch));
    return report_any(&batch, await_first_done(&batch), index);
}

int api_test(MPI_Request *handle, int *flag, MPI_Status *status)
{
    int index;

    return test_any(batch_of(1, handle, status), &index, flag);
}

int api_testany(int count, MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    return test_any(batch_of(count, handles, status), index, flag);
}

int api_request_get_status_any(int count, const MPI_Request handles[], int *index, int *flag, MPI_Status *status)
{
    return test_any(batch_to_look_at(count, handles, status), index, flag);
}

int api_request_get_status(MPI_Request handle, int *flag, MPI_Status *status)
{
    int index;

    return api_request_get_status_any(1, &handle, &index, flag, status);
}

/* ---- all ---- */

/* Requests are retired while later ones are still on their way, which takes that work off the end of the wait. */
INLINE bool report_in_order(struct batch *batch)
{
    while (batch->reported < batch->count) {
        struct request *request = request_of_handle(batch->handles[batch->reported]);

        if (LIKELY(request) ? request->state == REQUEST_ACTIVE : batch->handles[batch->reported] != MPI_REQUEST_NULL)
            return false;
        report_next(batch, batch->reported, request);
    }
    return true;
}

static bool none_active(const struct batch *batch)
{
    for (int i = 0; i < batch->count; i++)
        if (state_at(batch, i) == REQUEST_ACTIVE)
            return false;
    return true;
}

static int test_all(struct batch batch, int *flag)
{
    TRY(arg_batch(&batch));
    *flag = none_active(&batch) || (progress_test() && none_active(&batch));
    if (*flag)
        report_in_order(&batch);
    return outcome(&batch);
}

int api_waitall(int count, MPI_Request handles[], MPI_Status *statuses)
{
    struct batch batch = batch_of(count, handles, statuses);

    /* A bad handle holds up the wait, and only a wait that lasts pays for a second pass to find one. */
    uint64_t turns = 0;
    int refusal = OK;

    TRY(arg_count(count));
    TRY(arg_array(handles, count, "for the requests"));
    WAIT_UNTIL(report_in_order(&batch) || (++turns == TURNS_BETWEEN_REVIEWS && (refusal = arg_batch(&batch))));
    return refusal ? refusal : outcome(&batch);
}

int api_testall(int count, MPI_Request handles[], int *flag, MPI_Status *statuses)
{
    return test_all(batch_of(count, handles, statuses), flag);
}

int api_request_get_status_all(int count, const MPI_Request handles[], int *flag, MPI_Status *statuses)
{
    return test_all(batch_to_look_at(count, handles, statuses), flag);
}

/* ---- some ---- */

static int report_some(struct batch batch, bool blocking, int *outcount, int indices[])
{
    TRY(arg_batch(&batch));
    TRY(arg_array(indices, batch.count, "array_of_indices"));
    /* Even if one is done already: no sender may be starved by another. */
    progress_test();

    int found = blocking ? await_first_done(&batch) : first_done(&batch);

    for (int i = found; i >= 0 && i < batch.count; i++) {
        if (state_at(&batch, i) == REQUEST_DONE) {
            indices[batch.reported] = i;
            report_next(&batch, i, request_of_handle(batch.handles[i]));
        }
    }
    *outcount = found == MPI_UNDEFINED ? MPI_UNDEFINED : batch.reported;
    return outcome(&batch);
}

int api_waitsome(int count, MPI_Request handles[], int *outcount, int indices[], MPI_Status *statuses)
{
    return report_some(batch_of(count, handles, statuses), true, outcount, indices);
}

int api_testsome(int count, MPI_Request handles[], int *outcount, int indices[], MPI_Status *statuses)
{
    return report_some(batch_of(count, handles, statuses), false, outcount, indices);
}

int api_request_get_status_some(int count, const MPI_Request handles[], int *outcount, int indices[],
                                MPI_Status *statuses)
{
    return report_some(batch_to_look_at(count, handles, statuses), false, outcount, indices);
}
