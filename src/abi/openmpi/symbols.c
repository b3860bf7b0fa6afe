/* The predefined attribute callbacks, which Open MPI's ABI binds by name. */
#include "abi.h"

#define CALLBACKS(prefix, type) \
    int prefix##_NULL_COPY_FN(type handle, int keyval, void *extra_state, void *in, void *out, int *flag) \
    { \
        (void)handle, (void)keyval, (void)extra_state, (void)in, (void)out; \
        *flag = 0; \
        return MPI_SUCCESS; \
    } \
    int prefix##_DUP_FN(type handle, int keyval, void *extra_state, void *in, void *out, int *flag) \
    { \
        (void)handle, (void)keyval, (void)extra_state; \
        *(void **)out = in; \
        *flag = 1; \
        return MPI_SUCCESS; \
    } \
    int prefix##_NULL_DELETE_FN(type handle, int keyval, void *value, void *extra_state) \
    { \
        (void)handle, (void)keyval, (void)value, (void)extra_state; \
        return MPI_SUCCESS; \
    }

#pragma GCC visibility push(default)

/* MPI-1's names. */
MPI_Copy_function OMPI_C_MPI_NULL_COPY_FN, OMPI_C_MPI_DUP_FN;
MPI_Delete_function OMPI_C_MPI_NULL_DELETE_FN;

CALLBACKS(OMPI_C_MPI, MPI_Comm)
CALLBACKS(OMPI_C_MPI_COMM, MPI_Comm)
CALLBACKS(OMPI_C_MPI_TYPE, MPI_Datatype)
CALLBACKS(OMPI_C_MPI_WIN, MPI_Win)

#pragma GCC visibility pop
