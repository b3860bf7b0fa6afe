/* A job that only opens and closes MPI, for compare.py to time. */
#include <mpi.h>

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
    return MPI_Finalize();
}
