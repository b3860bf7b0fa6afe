/* Which language made a call, where the C arguments alone cannot say.
 *
 * The Fortran library calls the public C functions, so that a profiler in C sees its calls too. Those that take a
 * callback or an attribute it first announces, with the argument concerned: a profiler's own calls in between are then
 * not mistaken for Fortran's. Beyond mpi.h it needs only the godwit_ functions here and in section.h. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* In Fortran an attribute is an INTEGER(KIND=MPI_ADDRESS_KIND), but a plain INTEGER for the calls of MPI-1. */
enum language { LANGUAGE_C, LANGUAGE_FORTRAN, LANGUAGE_FORTRAN_NARROW };

/* What tells the lengths of a call's arrays, and whether they count at all. */
struct comm_shape {
    int rank, size, peers, indegree, outdegree;
    bool is_inter;
};

/* It holds for this thread until a body takes it, or until the next announcement. */
__attribute__((visibility("default"))) void godwit_announce(enum language language, uintptr_t argument);

/* A bad handle gives no rank and no peers, and raises nothing: that is left to the call itself. */
__attribute__((visibility("default"))) struct comm_shape godwit_comm_shape(MPI_Comm handle);

/* The language that was announced with this argument, once; otherwise C. */
enum language language_take(uintptr_t argument);

/* An attribute as it was set. C reads one that Fortran set through a pointer, which leads in here. */
struct attribute_value {
    enum language language;
    int narrow;
    void *word;
};

static inline struct attribute_value attribute_value_from(enum language language, void *word)
{
    return (struct attribute_value){language, (int)(intptr_t)word, word};
}

void *attribute_value_in(enum language language, struct attribute_value *value);

/* These call a key's Fortran procedures, and return their IERROR. `owner` is a Fortran handle. */
int fortran_call_copy(void (*procedure)(void), enum language language, int owner, int keyval, void *extra_state,
                      void *value, void **copy, int *granted);
int fortran_call_delete(void (*procedure)(void), enum language language, int owner, int keyval, void *value,
                        void *extra_state);
