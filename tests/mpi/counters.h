/* Godwit's counters, by way of MPI_T. */
#pragma once

#include "check.h"

struct counter {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

static inline struct counter counter_start(const char *name)
{
    struct counter counter;
    int provided, index, count;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&counter.session);
    CHECK_EQUAL(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &count);
    MPI_T_pvar_start(counter.session, counter.handle);
    return counter;
}

/* Returns what was counted since the start. */
static inline long long counter_end(struct counter counter)
{
    unsigned long long counted;

    CHECK_EQUAL(MPI_T_pvar_read(counter.session, counter.handle, &counted), MPI_SUCCESS);
    MPI_T_pvar_session_free(&counter.session);
    MPI_T_finalize();
    return (long long)counted;
}
