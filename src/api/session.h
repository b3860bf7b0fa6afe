/* What other chapters need of sessions. */
#pragma once

#include "api/args.h"

struct request;

struct session {
    struct object object;
    struct errhandler *errhandler;
    int thread_level;
    struct send_buffer *send_buffer; /* from MPI_Session_attach_buffer, else NULL */
};

int arg_session(MPI_Session handle, struct session **session);

/* The members of the process set with that name. */
int arg_pset(const char *name, const struct rank_map **members);

/* The one that the communicator derives from. NULL if that is MPI_Init's world, or has been finalized. */
struct session *session_of(const struct comm *comm);

/* Has the error raised on that session, if the handle names one. */
COLD void session_blame(MPI_Session handle, int error);

/* Waits for that kind of request, on the communicators of a session or, for NULL, of the world. */
void session_await(const struct session *session, bool (*is_awaited)(const struct request *request));
