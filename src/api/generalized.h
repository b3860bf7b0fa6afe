/* Generalized requests, for the calls that take a request of any kind. All of these call the user's code. */
#pragma once

#include "api/request.h"

extern const struct request_kind generalized_kind;

/* Has a request that is done fill in the status; then, if it is `retiring`, release its state. */
int generalized_report(struct request *request, MPI_Status *status, bool retiring);

int generalized_cancel(struct request *request);

/* Frees it now, or when it is completed. */
int generalized_abandon(struct request *request);
