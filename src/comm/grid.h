/* The arithmetic of grids. Nothing here communicates. */
#pragma once

#include "comm/topology.h"

/* How far apart the ranks of neighbours along a dimension are. */
int grid_stride(const struct grid *grid, int dimension);
int grid_coordinate(const struct grid *grid, int rank, int dimension);

/* The rank that many steps along a dimension, or NO_NEIGHBOR. */
int grid_shift(const struct grid *grid, int rank, int dimension, int64_t steps);

static inline int grid_size(const struct grid *grid)
{
    return grid_stride(grid, -1);
}

/* 1 for 1. */
int largest_prime_factor(int number);

/* Fills the zeros of `dims` with factors of `product`, in falling order. The largest and the smallest are as close as
 * they can be, and among such choices the earlier factors are smallest. */
void dims_balance(int product, int dimensions, int *dims);
