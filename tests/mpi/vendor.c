/* Other MPIs' extensions, which each ABI has only if that MPI does.
 *
 * run: 1
 * abis: all
 */
#include "check.h"

#include <string.h>

#define WEAK __attribute__((weak))

WEAK int MPIX_Query_cuda_support(void), MPIX_Query_rocm_support(void), MPIX_Query_hip_support(void),
    MPIX_Query_ze_support(void);
WEAK int MPIX_Isend_enqueue(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);
WEAK int MPIX_Irecv_enqueue(void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

int main(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Request request;

    test_open(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Get_library_version(version, &length);
    if (strstr(version, "MPICH")) {
        CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_hip_support() && !MPIX_Query_ze_support());
        CHECK_CLASS(MPIX_Isend_enqueue(&length, 1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_UNSUPPORTED_OPERATION);
        CHECK_CLASS(MPIX_Irecv_enqueue(&length, 1, MPI_INT, 0, 0, WORLD, &request), MPI_ERR_UNSUPPORTED_OPERATION);
    } else if (strstr(version, "Open MPI")) {
        CHECK(!MPIX_Query_cuda_support() && !MPIX_Query_rocm_support() && !MPIX_Isend_enqueue);
    } else {
        CHECK(!MPIX_Query_cuda_support && !MPIX_Isend_enqueue);
    }
    return MPI_Finalize();
}
