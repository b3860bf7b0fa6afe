/* Constants that MPICH's ABI binds by name. */
#include "abi.h"

static int unweighted, weights_empty;

#pragma GCC visibility push(default)

int *const MPI_UNWEIGHTED = &unweighted, *const MPI_WEIGHTS_EMPTY = &weights_empty;
struct MPI_T_pvar_handle_t *const MPI_T_PVAR_ALL_HANDLES = (MPI_T_pvar_handle)1;

/* MPI_COMM_DUP_FN and its kin. */
int MPIR_Dup_fn(MPI_Comm comm, int keyval, void *extra_state, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval, (void)extra_state;
    *(void **)out = in;
    *flag = 1;
    return MPI_SUCCESS;
}

#pragma GCC visibility pop
