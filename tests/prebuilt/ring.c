/* Valid as C and as C++. It touches what differs between the ABIs: handles, wildcards, statuses and sentinels. */
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, size, length, key, found, count, failure, failure_class;
    double sent, received, sum;
    void *value;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Status status;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &size);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_get_attr(copy, key, &value, &found);

    sum = sent = rank;
    MPI_Isend(&sent, 1, MPI_DOUBLE, (rank + 1) % size, 7, copy, &request);
    MPI_Recv(&received, 1, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, copy, &status);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Get_count(&status, MPI_DOUBLE, &count);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    failure = MPI_Bcast(&sent, 1, MPI_DOUBLE, size, copy);
    MPI_Error_class(failure, &failure_class);
    MPI_Comm_free(&copy);

    if (!found || value != &size || received != (rank + size - 1) % size || status.MPI_SOURCE != received ||
        status.MPI_TAG != 7 || count != 1 || 2 * sum != size * (size - 1) || failure_class != MPI_ERR_ROOT ||
        request != MPI_REQUEST_NULL || copy != MPI_COMM_NULL)
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Get_library_version(version, &length);
    if (rank == 0)
        printf("%.6s is right\n", version);
    return MPI_Finalize();
}
