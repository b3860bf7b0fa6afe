/* Starting, cancelling and freeing requests, and the fields of a status. */
#include "api/request.h"

#include "api/file.h"
#include "api/generalized.h"
#include "io/access.h"
#include "p2p/progress/wait.h"

int request_blame(const struct request *request, int error)
{
    if (request_is_access(request))
        return file_blame(((const struct access *)request->owner)->file, error);
    if (error && request->team)
        api_blame(comm_of(request->team));
    return error;
}

int request_fail(struct request *request, MPI_Status *status, bool retiring)
{
    if (request->kind == &generalized_kind)
        return generalized_report(request, status, retiring);
    if (request_is_access(request))
        return request_blame(request, access_explain(request->owner));
    return request_blame(request, status_fail(&request->status));
}

int request_complete(struct request *request, MPI_Status *status)
{
    int error = OK;

    wait_for_request(request);
    request_retire(request, status, &error);
    return error;
}

static int refuse(const struct request *request, const char *explanation)
{
    return request_blame(request, FAIL(ERR_REQUEST, "%s", explanation));
}

int api_start(MPI_Request *handle)
{
    struct request *request;

    TRY(arg_request(*handle, &request));
    if (!request->persistent)
        return refuse(request, "the request is not persistent. Make it with an _init call.");
    if (request->state != REQUEST_INACTIVE)
        return refuse(request, "the request is still active. Wait for it before starting it again.");
    request->state = REQUEST_ACTIVE;

    int error = request->kind->start(request);

    if (UNLIKELY(error)) {
        request->state = REQUEST_INACTIVE;
        api_blame(comm_of(request->team));
    }
    return error;
}

int api_startall(int count, MPI_Request handles[])
{
    TRY(arg_count(count));
    TRY(arg_array(handles, count, "array_of_requests"));
    for (int i = 0; i < count; i++)
        TRY(api_start(&handles[i]));
    return OK;
}

int api_cancel(struct request *request)
{
    if (request->kind == &generalized_kind)
        return generalized_cancel(request);
    if (request->kind->collective)
        return refuse(request, "a collective cannot be cancelled. Wait for it.");
    if (request->state == REQUEST_INACTIVE)
        return refuse(request, "the request is inactive, so there is nothing to cancel. Start it first.");
    if (request->state == REQUEST_ACTIVE && !request->kind->cancel)
        return refuse(request, "only a single send or receive can be cancelled. Wait for this request.");
    if (request->state == REQUEST_ACTIVE && request->sending && request->stage == STAGE_IN_FABRIC)
        return refuse(request, "the fabric cannot cancel a send. Set GODWIT_MATCHING=library.");
    if (request->state == REQUEST_ACTIVE)
        request->kind->cancel(request);
    return OK;
}

int api_request_free(MPI_Request *handle)
{
    struct request *request;

    TRY(arg_request(*handle, &request));
    if (request->finished)
        return refuse(request, "the request was freed already. Free each request once.");
    if (request->kind->collective && request->state == REQUEST_ACTIVE)
        return refuse(request, "an active collective cannot be freed. Wait for it.");
    *handle = MPI_REQUEST_NULL;
    if (request->kind == &generalized_kind)
        return generalized_abandon(request);
    request_abandon(request);
    return OK;
}

int api_test_cancelled(const MPI_Status *status, int *flag)
{
    TRY(arg_status(status));
    *flag = abi_status_cancelled(status);
    return OK;
}

int api_status_set_cancelled(MPI_Status *status, int flag)
{
    TRY(arg_status(status));
    abi_status_store(status, abi_status_bytes(status), flag);
    return OK;
}

int api_status_get_source(const MPI_Status *status, int *source)
{
    TRY(arg_status(status));
    *source = status->MPI_SOURCE;
    return OK;
}

int api_status_get_tag(const MPI_Status *status, int *tag)
{
    TRY(arg_status(status));
    *tag = status->MPI_TAG;
    return OK;
}

int api_status_get_error(const MPI_Status *status, int *error)
{
    TRY(arg_status(status));
    *error = status->MPI_ERROR;
    return OK;
}

int api_status_set_source(MPI_Status *status, int source)
{
    TRY(arg_status(status));
    status->MPI_SOURCE = source;
    return OK;
}

int api_status_set_tag(MPI_Status *status, int tag)
{
    TRY(arg_status(status));
    status->MPI_TAG = tag;
    return OK;
}

int api_status_set_error(MPI_Status *status, int error)
{
    TRY(arg_status(status));
    status->MPI_ERROR = error;
    return OK;
}
