/* Error handlers, for every kind of object that has one. */
#pragma once

#include "api/api.h"
#include "comm/errhandler.h"

/* The handle that a user's handler is given. */
struct culprit {
    union {
        MPI_Comm comm;
        MPI_Session session;
        MPI_Win win;
        MPI_File file;
    } handle;
    int number; /* the same handle in Fortran */
};

#define CULPRIT(kind, value) ((struct culprit){{.kind = (value)}, api_##kind##_toint(value)})

/* Passes on a body's result, and has an error raised on that handler in place of any communicator's. */
int errhandler_blame(struct errhandler *handler, struct culprit culprit, int error);

/* A predefined handler, or one that was made for that kind of object. */
int arg_errhandler_for(enum handle_kind kind, MPI_Errhandler handle, struct errhandler **handler);

/* The work of MPI_<kind>_create_errhandler and its siblings. */
int errhandler_create(enum handle_kind kind, void (*function)(void), MPI_Errhandler *handle);
int errhandler_set(enum handle_kind kind, struct errhandler **place, MPI_Errhandler handle);
int errhandler_get(struct errhandler *handler, MPI_Errhandler *handle);
void errhandler_call(const struct errhandler *handler, struct culprit culprit, int code, const char *label,
                     const char *call);
