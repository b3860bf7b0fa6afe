/* The predefined procedures, and C callbacks that lead to a program's Fortran ones.
 * Operators, error handlers and attribute keys are called by the C library itself: see api/language.h. */
#include "fortran/convert.h"

#include <stdatomic.h>

#define PROFILED_ALIAS(name, target) \
    ALIAS(mpi_##name##_, target); \
    ALIAS(pmpi_##name##_, target)

#define ATTRIBUTE_PROCEDURES(owner, dup) \
    PROFILED_ALIAS(owner##null_copy_fn, null_copy); \
    PROFILED_ALIAS(owner##null_delete_fn, null_delete); \
    PROFILED_ALIAS(owner##dup_fn, dup)

static void null_copy(void *owner, void *keyval, void *extra_state, void *in, void *out, int *flag, int *ierror)
{
    (void)owner, (void)keyval, (void)extra_state, (void)in, (void)out;
    *flag = false;
    *ierror = MPI_SUCCESS;
}

static void null_delete(void *owner, void *keyval, void *value, void *extra_state, int *ierror)
{
    (void)owner, (void)keyval, (void)value, (void)extra_state;
    *ierror = MPI_SUCCESS;
}

#define DUP_PROCEDURE(name, type) \
    static void name(void *owner, void *keyval, void *extra_state, const type in[], type out[], int *flag, \
                     int *ierror) \
    { \
        (void)owner, (void)keyval, (void)extra_state; \
        *out = *in; \
        *flag = true; \
        *ierror = MPI_SUCCESS; \
    }

DUP_PROCEDURE(dup_wide, MPI_Aint)
DUP_PROCEDURE(dup_narrow, int)

ATTRIBUTE_PROCEDURES(comm_, dup_wide);
ATTRIBUTE_PROCEDURES(type_, dup_wide);
ATTRIBUTE_PROCEDURES(win_, dup_wide);
ATTRIBUTE_PROCEDURES(, dup_narrow);

/* The call is the point: the caller's compiler must assume that the buffer was read and written. */
static void do_nothing(void)
{
}

PROFILED_ALIAS(f_sync_reg, do_nothing);
ALIAS(mpi_conversion_fn_null_, do_nothing);
ALIAS(mpi_conversion_fn_null_c_, do_nothing);
ALIAS(godwit_mpi_f_sync_reg, do_nothing);
ALIAS(godwit_pmpi_f_sync_reg, do_nothing);

#ifndef FORTRAN_FOR_standard
#define F08_ALIAS(name, target) \
    extern EXPORTED __typeof__(target) f08_##name F08_CALLBACK(name) __attribute__((alias(#target)))
#define F08_PROCEDURES(owner) \
    F08_ALIAS(owner##_null_copy_fn, null_copy); \
    F08_ALIAS(owner##_null_delete_fn, null_delete); \
    F08_ALIAS(owner##_dup_fn, dup_wide)

F08_PROCEDURES(comm);
F08_PROCEDURES(type);
F08_PROCEDURES(win);
F08_ALIAS(conversion_fn_null, do_nothing);
F08_ALIAS(conversion_fn_null_c, do_nothing);
PROFILED_ALIAS(f_sync_reg_f08, do_nothing);
PROFILED_ALIAS(f_sync_reg_f08ts, do_nothing);
ALIAS(pmpir_f_sync_reg_f08ts_, do_nothing);
#endif

struct closure {
    union {
        struct {
            void (*query)(MPI_Aint *extra_state, MPI_Status *status, int *ierror);
            void (*release)(MPI_Aint *extra_state, int *ierror);
            void (*cancel)(MPI_Aint *extra_state, int *complete, int *ierror);
            MPI_Aint *variable; /* the program's own, which programs expect their procedures to update */
        };
        struct {
            procedure *read, *write;
            void (*extent)(int *datatype, MPI_Aint *extent, MPI_Aint *extra_state, int *ierror);
            MPI_Aint extra_state;
            struct closure *older;
        };
    };
};

struct closure *fortran_request_closure(procedure *query, procedure *release, procedure *cancel, MPI_Aint *extra_state)
{
    struct closure *closure = NEW(struct closure);

    closure->query = (__typeof__(closure->query))query;
    closure->release = (__typeof__(closure->release))release;
    closure->cancel = (__typeof__(closure->cancel))cancel;
    closure->variable = extra_state;
    return closure;
}

int fortran_query_fn(void *extra_state, MPI_Status *status)
{
    struct closure *closure = extra_state;
    int code = MPI_SUCCESS;

    closure->query(closure->variable, status, &code);
    return code;
}

int fortran_free_fn(void *extra_state)
{
    struct closure *closure = extra_state;
    int code = MPI_SUCCESS;

    closure->release(closure->variable, &code);
    free(closure);
    return code;
}

int fortran_cancel_fn(void *extra_state, int complete)
{
    struct closure *closure = extra_state;
    int code = MPI_SUCCESS;

    closure->cancel(closure->variable, &(int){complete != 0}, &code);
    return code;
}

/* A representation is never withdrawn, so its closure joins a list that lasts as long as the process. */
struct closure *fortran_datarep_closure(procedure *read, procedure *write, procedure *extent,
                                        const MPI_Aint *extra_state)
{
    static struct closure *_Atomic newest;
    struct closure *closure = NEW(struct closure);

    closure->read = read;
    closure->write = write;
    closure->extent = (__typeof__(closure->extent))extent;
    closure->extra_state = *extra_state;
    closure->older = atomic_exchange(&newest, closure);
    return closure;
}

#define CONVERSION(name, direction, count_type) \
    int name(void *userbuf, MPI_Datatype datatype, count_type count, void *filebuf, MPI_Offset position, \
             void *extra_state) \
    { \
        typedef void conversion(void *, int *, void *, void *, MPI_Offset *, MPI_Aint *, int *); \
        struct closure *closure = extra_state; \
        int code = MPI_SUCCESS, type = PMPI_Type_c2f(datatype); \
        ((conversion *)closure->direction)(userbuf, &type, &count, filebuf, &position, &closure->extra_state, &code); \
        return code; \
    }

CONVERSION(fortran_read_fn, read, int)
CONVERSION(fortran_write_fn, write, int)
CONVERSION(fortran_read_fn_c, read, MPI_Count)
CONVERSION(fortran_write_fn_c, write, MPI_Count)

int fortran_extent_fn(MPI_Datatype datatype, MPI_Aint *extent, void *extra_state)
{
    struct closure *closure = extra_state;
    int code = MPI_SUCCESS;

    closure->extent(&(int){PMPI_Type_c2f(datatype)}, extent, &closure->extra_state, &code);
    return code;
}
