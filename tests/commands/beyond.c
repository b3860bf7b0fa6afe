/* `beyond receives` posts, and `beyond sends` starts, more operations than a fabric holds. None is ever matched. */
#include <mpi.h>
#include <string.h>

enum { OPERATIONS = 200000, BYTES = 1 << 20 };

int main(int count, char **arguments)
{
    static MPI_Request requests[OPERATIONS];
    static char buffer[BYTES];
    int rank;

    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < OPERATIONS && rank == 0; i++)
        if (!strcmp(arguments[1], "receives"))
            MPI_Irecv(&buffer[i], 1, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
        else
            MPI_Isend(buffer, BYTES, MPI_CHAR, 1, 0, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(rank == 0 ? OPERATIONS : 0, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
