/* Handles of requests, and statuses in the ABI's form. */
#pragma once

#include "api/args.h"
#include "p2p/core/request.h"

INLINE MPI_Request request_handle(const struct request *request)
{
    return abi_request_handle(request->id);
}

/* NULL for MPI_REQUEST_NULL, and for anything else that names no request. */
INLINE struct request *request_of_handle(MPI_Request handle)
{
    struct request *request = table_find(&request_table, abi_request_id(handle));

    return LIKELY(request && request->state != REQUEST_UNUSED) ? request : NULL;
}

INLINE int arg_request(MPI_Request handle, struct request **request)
{
    *request = request_of_handle(handle);
    return ARG_FOUND(*request, ERR_REQUEST, "request", handle, MPI_REQUEST_NULL);
}

/* MPI_ERROR is left alone: only calls that complete several requests set it. */
INLINE void status_export(const struct status *status, MPI_Status *out)
{
    if (abi_status_ignored(out))
        return;
    out->MPI_SOURCE = LIKELY(status->source >= 0) ? status->source
                      : status->source == ANY     ? MPI_ANY_SOURCE
                                                  : MPI_PROC_NULL;
    out->MPI_TAG = LIKELY(status->tag >= 0) ? status->tag : MPI_ANY_TAG;
    abi_status_store(out, (int64_t)status->bytes, status->cancelled);
}

/* Returns the error. Unless that is OK, it will be raised on the request's communicator. */
int request_blame(const struct request *request, int error);

/* The outcome of a request whose status holds an error. It may let go of the lock. */
COLD int request_fail(struct request *request, MPI_Status *status, bool retiring);

/* Reports on a request that is done, then frees it or makes it inactive. True if it was freed. */
INLINE bool request_retire(struct request *request, MPI_Status *status, int *error)
{
    status_export(&request->status, status);
    if (request == &request_sent)
        return true;
    if (UNLIKELY(request->status.error))
        *error = request_fail(request, status, true);
    if (request->persistent) {
        request->state = REQUEST_INACTIVE;
        return false;
    }
    request_free(request);
    return true;
}

/* The end of a blocking call. */
int request_complete(struct request *request, MPI_Status *status);
