/* Other MPIs' extensions that programs bind without needing them. No mpi.h of Godwit's declares them. */
#include "api/entry.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Godwit moves only what the processor can address. */
#define NO_GPU(name) \
    EXPORTED int name(void) \
    { \
        return 0; \
    }

#ifdef ABI_IS_OPENMPI
NO_GPU(MPIX_Query_cuda_support)
NO_GPU(MPIX_Query_rocm_support)
#endif

#ifdef ABI_IS_MPICH
NO_GPU(MPIX_Query_cuda_support)
NO_GPU(MPIX_Query_hip_support)
NO_GPU(MPIX_Query_ze_support)

static int stream_refuse(const char *call, MPI_Comm comm)
{
    int failure =
        FAIL(ERR_UNSUPPORTED_OPERATION,
             "Godwit does not have MPICH's GPU streams. Turn them off (in PETSc, with -use_gpu_aware_mpi 0).");

    return entry_leave_unlocked(failure, call, comm);
}

EXPORTED int MPIX_Isend_enqueue(const void *buf, int count, MPI_Datatype type, int dest, int tag, MPI_Comm comm,
                                MPI_Request *request)
{
    (void)buf, (void)count, (void)type, (void)dest, (void)tag, (void)request;
    return stream_refuse(__func__, comm);
}

EXPORTED int MPIX_Irecv_enqueue(void *buf, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
                                MPI_Request *request)
{
    (void)buf, (void)count, (void)type, (void)source, (void)tag, (void)request;
    return stream_refuse(__func__, comm);
}

EXPORTED int MPIX_Waitall_enqueue(int count, MPI_Request requests[], MPI_Status statuses[])
{
    (void)count, (void)requests, (void)statuses;
    return stream_refuse(__func__, MPI_COMM_NULL);
}
#endif
