/* The neighbors of a rank in a 27-point stencil on a periodic grid. */
#pragma once

#include <mpi.h>

enum { STENCIL_EDGES = 26 };

/* What a rank sends on edge i, its destination receives on edge i. */
static inline void stencil_list(int sources[STENCIL_EDGES], int destinations[STENCIL_EDGES])
{
    int dims[3] = {0}, at[3], rank, size;
    MPI_Comm grid;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(MPI_COMM_WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
    MPI_Cart_coords(grid, rank, 3, at);
    for (int k = 0; k < 27; k++) {
        int x = k / 9 - 1, y = k / 3 % 3 - 1, z = k % 3 - 1;

        if (x || y || z) {
            MPI_Cart_rank(grid, (int[]){at[0] + x, at[1] + y, at[2] + z}, destinations++);
            MPI_Cart_rank(grid, (int[]){at[0] - x, at[1] - y, at[2] - z}, sources++);
        }
    }
    MPI_Comm_free(&grid);
}
