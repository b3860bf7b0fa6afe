/* Makes the mistake that its argument names, as a job of one rank. It also acts as a profiling library. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int MPI_Comm_rank(MPI_Comm comm, int *rank)
{
    printf("intercepted\n");
    return PMPI_Comm_rank(comm, rank);
}

int main(int argc, char **argv)
{
    const char *mistake = argv[argc - 1];
    int number;

    if (!strcmp(mistake, "early"))
        MPI_Comm_rank(MPI_COMM_WORLD, &number);
    if (!strcmp(mistake, "early_argument"))
        MPI_Initialized(NULL);
    if (!strcmp(mistake, "level"))
        MPI_Init_thread(NULL, NULL, 77, &number);

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &number);
    if (!strcmp(mistake, "twice"))
        MPI_Init(NULL, NULL);
    if (!strcmp(mistake, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 42);
    if (!strcmp(mistake, "raise"))
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_TAG);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ABORT);
    if (!strcmp(mistake, "pointer"))
        MPI_Comm_size(MPI_COMM_WORLD, NULL);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    if (!strcmp(mistake, "null"))
        MPI_Comm_size(MPI_COMM_NULL, &number);
    MPI_Finalize();

    if (!strcmp(mistake, "late"))
        MPI_Comm_size(MPI_COMM_WORLD, &number);
    if (!strcmp(mistake, "again"))
        MPI_Init(NULL, NULL);
    return 0;
}
