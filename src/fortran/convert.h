/* What the generated Fortran entry points are made of.
 *
 * Each is a C function in gfortran's convention: a lower-case name with an underscore, every argument by reference,
 * and the lengths of strings at the end. It converts its arguments and calls the public C function. mpi_send_ calls
 * MPI_Send and pmpi_send_ calls PMPI_Send, so a profiler sees a call once, whether it wraps C, Fortran or both.
 *
 * Statuses, logicals and arrays of numbers are laid out as in C, and pass as they are. So is a handle of mpi_f08 like
 * an INTEGER, and an absent IERROR is NULL, which lets one function serve all three bindings. */
#pragma once

#include "api/language.h"
#include "base/memory.h"
#include "fortran/kinds.h"
#include "fortran/sentinels.h"

#include <limits.h>

#define EXPORTED __attribute__((visibility("default")))
#define ALIAS(name, target) extern EXPORTED __typeof__(target)(name) __attribute__((alias(#target)))

typedef void procedure(void);

#ifdef FORTRAN_FOR_openmpi
#define F2C(kind, number) PMPI_##kind##_f2c(number)
#define C2F(kind, handle) PMPI_##kind##_c2f(handle)
#else
#define F2C(kind, number) ((__typeof__(PMPI_##kind##_f2c(0)))(intptr_t)(number))
#define C2F(kind, handle) ((int)(intptr_t)(handle))
#endif

/* mpif.h negates a datatype whose variables a flag has widened, which only a question about its size lets pass. */
INLINE int fortran_unsigned_type(int number)
{
#ifdef FORTRAN_FOR_mpich
    const int first = MPI_INTEGER & ~0xffff;
#else
    const int first = 1;
#endif

    return number < -first && number > -first - SHRT_MAX ? -number : number;
}

INLINE void *message_buffer(void *buffer)
{
    return UNLIKELY(IS_SENTINEL(buffer, bottom)) ? MPI_BOTTOM : IS_SENTINEL(buffer, in_place) ? MPI_IN_PLACE : buffer;
}

/* MPI_BUFFER_AUTOMATIC may have several addresses, and a detach must give back the one that the program knows. */
extern __attribute__((visibility("hidden"))) void *_Atomic fortran_automatic_buffer;

INLINE void *fortran_buffer(void *buffer)
{
    void *original = sentinel_find(buffer);

    if (LIKELY(!IS_SENTINEL(original, buffer_automatic)))
        return message_buffer(original);
    fortran_automatic_buffer = buffer;
    return MPI_BUFFER_AUTOMATIC;
}

static inline void fortran_buffer_out(void **buffer)
{
    if (*buffer == MPI_BUFFER_AUTOMATIC)
        *buffer = fortran_automatic_buffer;
}

INLINE void *fortran_status(void *status)
{
    status = sentinel_find(status);
    return IS_SENTINEL(status, status_ignore) || IS_SENTINEL(status, statuses_ignore) ? MPI_STATUS_IGNORE : status;
}

/* Weights, or the error codes of a spawn. */
int *fortran_integers(int *array);

/* The key in C, and the value in Fortran of an attribute that C gave out under Fortran's key. */
int fortran_keyval(int keyval);
MPI_Aint fortran_attribute(int keyval, void *value);

/* Strings. A variable marked OWNED is freed as the entry point returns. */
#define OWNED __attribute__((cleanup(fortran_free)))
#define OWNED_ROWS __attribute__((cleanup(fortran_free_rows)))
void fortran_free(void *variable);
void fortran_free_rows(char ****variable);

/* Room for any string that MPI gives out. */
enum { TEXT_CAPACITY = 8192 };

/* Drops the blanks at the end, and those at the start unless `keeps_indent`. */
char *fortran_text(const char *text, size_t length, bool keeps_indent);

/* A NULL-terminated list of every `stride`th string: `count` of them, or if that is -1, those before a blank one. */
char **fortran_texts(const char *first, size_t length, size_t stride, int count);

/* Such a list for each row of ARRAY_OF_ARGV(rows, *). */
char ***fortran_text_rows(const char *first, size_t length, int rows);

void fortran_text_out(char *to, size_t length, const char *text);

/* A buffer's length as C counts it, with the final zero. */
static inline int fortran_capacity(int length)
{
    return length > 0 ? MIN(length, TEXT_CAPACITY - 1) + 1 : length;
}

/* Room for a converted array, which is on the stack if the array is short. Each _in function fills one. */
struct scratch {
    void *heap;
    void *local[128];
};

#define SCRATCH __attribute__((cleanup(scratch_free))) struct scratch

static inline void scratch_free(struct scratch *room)
{
    if (room->heap)
        free(room->heap);
}

MPI_Request *fortran_requests_in(struct scratch *room, const int *from, MPI_Count count);
MPI_Datatype *fortran_types_in(struct scratch *room, const int *from, MPI_Count count);
MPI_Info *fortran_infos_in(struct scratch *room, const int *from, MPI_Count count);
MPI_Aint *fortran_addresses_in(struct scratch *room, const int *from, MPI_Count count);
void fortran_requests_out(int *to, const MPI_Request *from, MPI_Count count);
void fortran_types_out(int *to, const MPI_Datatype *from, MPI_Count count);

/* Generalized requests and data representations get C callbacks, whose extra state holds the Fortran procedures. */
struct closure *fortran_request_closure(procedure *query, procedure *release, procedure *cancel, MPI_Aint *extra_state);
struct closure *fortran_datarep_closure(procedure *read, procedure *write, procedure *extent,
                                        const MPI_Aint *extra_state);
MPI_Grequest_query_function fortran_query_fn;
MPI_Grequest_free_function fortran_free_fn;
MPI_Grequest_cancel_function fortran_cancel_fn;
MPI_Datarep_conversion_function fortran_read_fn, fortran_write_fn;
MPI_Datarep_conversion_function_c fortran_read_fn_c, fortran_write_fn_c;
MPI_Datarep_extent_function fortran_extent_fn;

/* MPI_CONVERSION_FN_NULL and its twin, which are known by their addresses. Other MPIs' mpi_f08 has its own. */
EXPORTED procedure mpi_conversion_fn_null_, mpi_conversion_fn_null_c_;
#define F08_CALLBACK(name) __asm__("__mpi_f08_callbacks_MOD_mpi_" #name)
EXPORTED procedure f08_conversion_fn_null F08_CALLBACK(conversion_fn_null);
EXPORTED procedure f08_conversion_fn_null_c F08_CALLBACK(conversion_fn_null_c);

static inline bool fortran_converts(procedure *conversion)
{
#ifndef FORTRAN_FOR_standard
    if (conversion == f08_conversion_fn_null || conversion == f08_conversion_fn_null_c)
        return false;
#endif
    return conversion != mpi_conversion_fn_null_ && conversion != mpi_conversion_fn_null_c_;
}
