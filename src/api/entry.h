/* What the generated entry points are made of. */
#pragma once

#include "api/api.h"

#include <limits.h>
#include <stdatomic.h>

#define EXPORTED __attribute__((visibility("default")))

/* The MPI_ name is weak, so that a profiling library can take it over. Godwit calls neither name itself. */
#define ENTRY_ALIAS(name) extern EXPORTED __typeof__(P##name)(name) __attribute__((weak, alias("P" #name)))

/* Errors that have no class: a callback's own code, and a call while MPI is not open. */
enum { ERR_OF_USER = ERROR_CLASS_END, ERR_NOT_OPEN };

enum api_phase { API_UNOPENED, API_OPEN, API_CLOSED };

/* The first follows MPI_Init and MPI_Finalize alone, and the second sessions too. They are atomic for the calls that
 * read them without the lock. */
extern __attribute__((visibility("hidden"))) _Atomic enum api_phase world_phase, api_phase;

/* How many calls of MPI_T_init_thread have yet to be matched by MPI_T_finalize. */
extern __attribute__((visibility("hidden"))) int tool_openings;

INLINE bool api_is_open(void)
{
    return atomic_load_explicit(&api_phase, memory_order_relaxed) == API_OPEN;
}

static inline bool world_is_open(void)
{
    return world_phase == API_OPEN;
}

/* Has the error raised on the file's handler, or with no valid file on that of MPI_FILE_NULL. */
COLD void entry_blame_file(MPI_File handle, int error);

/* Invokes the error handler, lets go of the lock, and returns the code for the caller. */
COLD int entry_raise(int error, const char *call, MPI_Comm handle);

/* Has the error raised on that window, if the handle names one. */
COLD void window_blame(MPI_Win handle);

INLINE int entry_leave(int error, const char *call, MPI_Comm handle)
{
    if (UNLIKELY(error))
        return entry_raise(error, call, handle);
    engine_unlock();
    return MPI_SUCCESS;
}

INLINE int entry_leave_unlocked(int error, const char *call, MPI_Comm handle)
{
    if (LIKELY(!error))
        return MPI_SUCCESS;
    lock_enter();
    return entry_raise(error, call, handle);
}

INLINE int entry_narrow(MPI_Count result)
{
    return result >= INT_MIN && result <= INT_MAX ? (int)result : MPI_UNDEFINED;
}
