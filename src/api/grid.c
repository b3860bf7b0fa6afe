/* Cartesian topologies. */
#include "comm/grid.h"

#include "api/topology.h"

static int arg_dims(int ndims, const int dims[], int least)
{
    if (ndims < 0)
        return FAIL(ERR_DIMS, "ndims is %d. Pass 0 or more.", ndims);
    TRY(arg_array(dims, ndims, "dims"));
    for (int i = 0; i < ndims; i++)
        if (dims[i] < least)
            return FAIL(ERR_DIMS, "dims[%d] is %d. Pass %d or more.", i, dims[i], least);
    return OK;
}

int api_dims_create(int nnodes, int ndims, int dims[])
{
    int rest = nnodes;
    bool open = false;

    TRY(arg_dims(ndims, dims, 0));
    if (nnodes < 1)
        return FAIL(ERR_DIMS, "nnodes is %d. Pass 1 or more.", nnodes);
    for (int i = 0; i < ndims; i++) {
        if (dims[i] && rest % dims[i])
            return FAIL(ERR_DIMS, "the given dimensions do not divide %d. Change one, or set it to 0.", nnodes);
        rest /= MAX(dims[i], 1);
        open |= !dims[i];
    }
    if (!open && rest > 1)
        return FAIL(ERR_DIMS, "the given dimensions make %d and not %d. Set one to 0.", nnodes / rest, nnodes);
    dims_balance(rest, ndims, dims);
    return OK;
}

static int arg_grid(const struct comm *comm, int ndims, const int dims[], const int periods[], struct grid *grid)
{
    int room = comm->team.local.size;

    TRY(arg_dims(ndims, dims, 1));
    TRY(arg_array(periods, ndims, "periods"));
    for (int i = 0; i < ndims; i++)
        room /= dims[i];
    if (!room)
        return FAIL(ERR_ARG, "the grid is larger than the %d ranks of %s. Size it with MPI_Dims_create.",
                    comm->team.local.size, comm_label(comm));
    *grid = (struct grid){ndims, (int *)dims, (int *)periods};
    return OK;
}

int api_cart_create(struct comm *comm, int ndims, const int dims[], const int periods[], int reorder,
                    struct comm **made)
{
    struct grid grid;

    TRY(arg_intra(comm));
    TRY(arg_grid(comm, ndims, dims, periods, &grid));
    return arrange_grid(comm, &grid, reorder != 0, made);
}

int api_cart_map(struct comm *comm, int ndims, const int dims[], const int periods[], int *newrank)
{
    struct grid grid;

    TRY(arg_intra(comm));
    TRY(arg_grid(comm, ndims, dims, periods, &grid));

    int rank = grid_map(&comm->team, &grid);

    *newrank = rank == NO_RANK ? MPI_UNDEFINED : rank;
    return OK;
}

int api_cart_sub(struct comm *comm, const int remain_dims[], struct comm **made)
{
    TRY(arg_topology(comm, TOPOLOGY_GRID));
    TRY(arg_array(remain_dims, comm->topology->grid.dimensions, "remain_dims"));
    return arrange_subgrid(comm, remain_dims, made);
}

int api_cartdim_get(struct comm *comm, int *ndims)
{
    TRY(arg_topology(comm, TOPOLOGY_GRID));
    *ndims = comm->topology->grid.dimensions;
    return OK;
}

static int coords_give(const struct grid *grid, int rank, int maxdims, int coords[])
{
    if (maxdims < grid->dimensions)
        return FAIL(ERR_ARG, "maxdims is %d, but the grid has %d dimensions. Ask MPI_Cartdim_get first.", maxdims,
                    grid->dimensions);
    TRY(arg_array(coords, grid->dimensions, "coords"));
    for (int i = 0; i < grid->dimensions; i++)
        coords[i] = grid_coordinate(grid, rank, i);
    return OK;
}

int api_cart_coords(struct comm *comm, int rank, int maxdims, int coords[])
{
    TRY(arg_topology(comm, TOPOLOGY_GRID));
    TRY(group_check_rank(comm->local, rank));
    return coords_give(&comm->topology->grid, rank, maxdims, coords);
}

int api_cart_get(struct comm *comm, int maxdims, int dims[], int periods[], int coords[])
{
    TRY(arg_topology(comm, TOPOLOGY_GRID));

    const struct grid *grid = &comm->topology->grid;

    TRY(arg_array(dims, grid->dimensions, "dims"));
    TRY(arg_array(periods, grid->dimensions, "periods"));
    TRY(coords_give(grid, comm->team.rank, maxdims, coords));
    for (int i = 0; i < grid->dimensions; i++) {
        dims[i] = grid->dims[i];
        periods[i] = grid->periods[i];
    }
    return OK;
}

int api_cart_rank(struct comm *comm, const int coords[], int *rank)
{
    int found = 0;

    TRY(arg_topology(comm, TOPOLOGY_GRID));

    const struct grid *grid = &comm->topology->grid;

    TRY(arg_array(coords, grid->dimensions, "coords"));
    for (int i = 0; i < grid->dimensions; i++) {
        found = grid_shift(grid, found, i, coords[i]);
        if (found == NO_NEIGHBOR)
            return FAIL(ERR_ARG, "coords[%d] is %d, in a dimension that is not periodic. Pass one from 0 to %d.", i,
                        coords[i], grid->dims[i] - 1);
    }
    *rank = found;
    return OK;
}

static int rank_or_null(int rank)
{
    return rank == NO_NEIGHBOR ? MPI_PROC_NULL : rank;
}

int api_cart_shift(struct comm *comm, int direction, int disp, int *rank_source, int *rank_dest)
{
    TRY(arg_topology(comm, TOPOLOGY_GRID));

    const struct grid *grid = &comm->topology->grid;

    if (direction < 0 || direction >= grid->dimensions)
        return FAIL(ERR_DIMS, "there is no direction %d among %d dimensions. Count from 0.", direction,
                    grid->dimensions);
    *rank_source = rank_or_null(grid_shift(grid, comm->team.rank, direction, -(int64_t)disp));
    *rank_dest = rank_or_null(grid_shift(grid, comm->team.rank, direction, disp));
    return OK;
}
