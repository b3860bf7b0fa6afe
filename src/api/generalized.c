/* Generalized requests: operations that the user carries out, and waits for like any other. */
#include "api/generalized.h"

#include "api/entry.h"
#include "base/memory.h"

struct generalized {
    MPI_Grequest_query_function *query;
    MPI_Grequest_free_function *free;
    MPI_Grequest_cancel_function *cancel;
    void *state;
    bool abandoned;
};

static void release(struct request *request)
{
    free(request->owner);
}

const struct request_kind generalized_kind = {.release = release};

int api_grequest_start(MPI_Grequest_query_function *query_fn, MPI_Grequest_free_function *free_fn,
                       MPI_Grequest_cancel_function *cancel_fn, void *extra_state, MPI_Request *handle)
{
    struct generalized user = {query_fn, free_fn, cancel_fn, extra_state, false};

    struct request *request = request_new(&generalized_kind, &comm_self->team, buffer_of_bytes(NULL, 0));

    request->owner = memory_copy(&user, sizeof user);
    *handle = request_handle(request);
    return OK;
}

static int call_free(const struct generalized *user)
{
    engine_unlock();

    int code = user->free ? user->free(user->state) : MPI_SUCCESS;

    lock_enter();
    return api_user_error(code);
}

int generalized_abandon(struct request *request)
{
    struct generalized *user = request->owner;

    if (request->state == REQUEST_ACTIVE) {
        user->abandoned = true;
        return OK;
    }

    int error = call_free(user);

    request_free(request);
    return error;
}

int api_grequest_complete(struct request *request)
{
    if (request->kind != &generalized_kind || request->state != REQUEST_ACTIVE)
        return FAIL(ERR_REQUEST, "the request is complete already, or not a generalized one. Complete each request "
                                 "from MPI_Grequest_start once.");
    /* It counts as failed until the user is asked, so the completion of other requests has no more to check. */
    request->status = (struct status){.source = ANY, .tag = ANY, .error = ERR_OF_USER};
    request_finish(request);
    return ((struct generalized *)request->owner)->abandoned ? generalized_abandon(request) : OK;
}

int generalized_report(struct request *request, MPI_Status *status, bool retiring)
{
    struct generalized user = *(struct generalized *)request->owner;
    MPI_Status given = {.MPI_ERROR = MPI_SUCCESS};

    status_export(&STATUS_EMPTY, &given);
    engine_unlock();

    int code = user.query ? user.query(user.state, &given) : MPI_SUCCESS;

    lock_enter();
    if (!abi_status_ignored(status)) {
        given.MPI_ERROR = status->MPI_ERROR;
        *status = given;
    }
    if (retiring)
        TRY(call_free(&user));
    return api_user_error(code);
}

int generalized_cancel(struct request *request)
{
    struct generalized user = *(struct generalized *)request->owner;
    bool complete = request->state == REQUEST_DONE;

    engine_unlock();

    int code = user.cancel ? user.cancel(user.state, complete) : MPI_SUCCESS;

    lock_enter();
    return api_user_error(code);
}
