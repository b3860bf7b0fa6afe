/* Errors. A function that can fail returns OK or a class, and leaves the explanation with its thread. */
#pragma once

#include "base/compiler.h"

/* In the order of the standard ABI, so that there a class is its own MPI code. */
/* clang-format off */
#define ERROR_CLASSES(X) \
    X(BUFFER) X(COUNT) X(TYPE) X(TAG) X(COMM) X(RANK) X(REQUEST) X(ROOT) X(GROUP) X(OP) X(TOPOLOGY) X(DIMS) X(ARG) \
    X(UNKNOWN) X(TRUNCATE) X(OTHER) X(INTERN) X(PENDING) X(IN_STATUS) X(ACCESS) X(AMODE) X(ASSERT) X(BAD_FILE) \
    X(BASE) X(CONVERSION) X(DISP) X(DUP_DATAREP) X(FILE_EXISTS) X(FILE_IN_USE) X(FILE) X(INFO_KEY) X(INFO_NOKEY) \
    X(INFO_VALUE) X(INFO) X(IO) X(KEYVAL) X(LOCKTYPE) X(NAME) X(NO_MEM) X(NOT_SAME) X(NO_SPACE) X(NO_SUCH_FILE) \
    X(PORT) X(QUOTA) X(READ_ONLY) X(RMA_ATTACH) X(RMA_CONFLICT) X(RMA_RANGE) X(RMA_SHARED) X(RMA_SYNC) X(SERVICE) \
    X(SIZE) X(SPAWN) X(UNSUPPORTED_DATAREP) X(UNSUPPORTED_OPERATION) X(WIN) X(RMA_FLAVOR) X(PROC_ABORTED) \
    X(VALUE_TOO_LARGE) X(SESSION) X(ERRHANDLER) X(ABI)
/* clang-format on */

#define ERROR_ENUMERATOR(name) ERR_##name,
enum error { OK, ERROR_CLASSES(ERROR_ENUMERATOR) ERROR_CLASS_END };

#define TRY(call) \
    do { \
        int failure_ = (call); \
        if (UNLIKELY(failure_)) \
            return failure_; \
    } while (0)

/* `return FAIL(ERR_TAG, "tag %d is negative. Use ...", tag)`: the text gives the cause, then the remedy. */
#define FAIL(class, ...) (error_explain(__VA_ARGS__), (int)(class))

COLD PRINTF(1, 2) void error_explain(const char *format, ...);

/* This thread's latest explanation. */
const char *error_explanation(void);

/* The remedy for an errno value that has its cause in this process or its host, whatever the call; or `otherwise`. */
const char *error_remedy(int cause, const char *otherwise);

/* Makes later reports name this rank and its host. */
void error_identify(int rank);

/* Writes "godwit: rank R on HOST: TEXT" to standard error, in one write. */
COLD PRINTF(1, 2) void error_report(const char *format, ...);

/* Reports a fault that no caller could handle, and ends the process with status 1. */
COLD PRINTF(1, 2) _Noreturn void error_fatal(const char *format, ...);
