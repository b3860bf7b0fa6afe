/* Each rank writes its number to a variable, and reads the next rank's. */
#include <pnetcdf.h>
#include <stdio.h>

int main(void)
{
    int rank, size, file, dimension, variable, next = -1;

    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (ncmpi_create(MPI_COMM_WORLD, "ranks.nc", NC_CLOBBER, MPI_INFO_NULL, &file) ||
        ncmpi_def_dim(file, "rank", size, &dimension) ||
        ncmpi_def_var(file, "ranks", NC_INT, 1, &dimension, &variable) || ncmpi_enddef(file) ||
        ncmpi_put_var1_all(file, variable, &(MPI_Offset){rank}, &rank, 1, MPI_INT) || ncmpi_sync(file) ||
        MPI_Barrier(MPI_COMM_WORLD) ||
        ncmpi_get_var1_int_all(file, variable, &(MPI_Offset){(rank + 1) % size}, &next) || ncmpi_close(file) ||
        next != (rank + 1) % size)
        return 1;
    if (!rank)
        puts("right");
    return MPI_Finalize();
}
