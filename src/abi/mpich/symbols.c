/* Constants that MPICH's ABI binds by name. */
#include "abi.h"

static int unweighted, weights_empty;

#pragma GCC visibility push(default)

int *const MPI_UNWEIGHTED = &unweighted, *const MPI_WEIGHTS_EMPTY = &weights_empty;

/* MPI_COMM_DUP_FN and its kin. */
int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *extra_state, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval, (void)extra_state;
    *(void **)out = in;
    *flag = 1;
    return MPI_SUCCESS;
}

#pragma GCC visibility pop
