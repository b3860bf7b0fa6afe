/* What every chapter includes. README.md in this folder says how to write a body. */
#pragma once

#include "abi/handles.h"
#include "abi/status.h"
#include "base/error.h"
#include "base/numbers.h"
#include "p2p/progress/progress.h"

struct comm;

/* Which of a collective's three calls was made. The body checks `info` and `request` where its kind has them. */
struct form {
    enum { FORM_BLOCKING, FORM_NONBLOCKING, FORM_PERSISTENT } kind;
    MPI_Info info; /* MPI_INFO_NULL unless persistent */
    MPI_Request *request;
};

/* The value of every object's mpi_memory_alloc_kinds. It answers any request, as it lists all that is supported. */
#define MEMORY_KINDS "mpi,system,mpi:alloc_mem,mpi:win_allocate,mpi:win_allocate_shared"

#include "bodies.h"

/* Names the communicator for the error that this body is about to return, where no argument does. It takes a
 * reference, so the caller may then drop its own. Call it only when the body will fail. */
COLD void api_blame(struct comm *comm);

/* What a body returns to pass on a user callback's result: OK for MPI_SUCCESS, else an error that carries `code`. */
int api_user_error(int code);

/* What a body returns when a status holds that code of a failed request, which is what the error handler gets. */
int api_error_in_status(int code);

/* The ABI's code for OK, a class or the result of api_user_error. */
int api_error_code(int error);

/* The value of the attribute MPI_LASTUSEDCODE. */
int api_last_used_code(void);

/* The code's string: what its class means, or what the user gave it. NULL if there is no such code. */
const char *api_code_text(int code);

/* Fills a buffer of `capacity` bytes, at least 1, with as much of the text as fits, and gives the length written. */
int api_copy_text(char *buffer, size_t capacity, const char *text);
