/*
 * Heat spreads through a square plate whose edges are held at zero.
 *
 *     mpicc -O2 heat.c -lm -o heat && mpiexec -n 4 ./heat [POINTS [STEPS]]
 *
 * Each rank owns one tile of the grid, with a border one point wide that holds copies of its neighbours' edges.
 * The plate starts as a sum of sine waves. Each step of the scheme multiplies such a wave by a known factor, so the
 * program can check its answer at every point, to within rounding.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum side { NORTH, SOUTH, WEST, EAST, SIDES };

struct tile {
    int first_row, first_column, rows, columns;
    int neighbours[SIDES];
    MPI_Datatype row_type, column_type;
};

static const double diffusion = 0.2; /* stable up to 0.25 */
static int points = 512, steps = 2000;

/* Where a point lies in a tile's array. Its own rows and columns count from 1. */
static size_t at(const struct tile *tile, int row, int column)
{
    return (size_t)row * (size_t)(tile->columns + 2) + (size_t)column;
}

static double wave(int down, int across, int row, int column, int step)
{
    double angle = acos(-1) / (points + 1);
    double factor = 1 - diffusion * (4 - 2 * cos(down * angle) - 2 * cos(across * angle));

    return pow(factor, step) * sin(down * angle * row) * sin(across * angle * column);
}

static double exact(const struct tile *tile, int row, int column, int step)
{
    row += tile->first_row;
    column += tile->first_column;
    return wave(1, 1, row, column, step) + 0.5 * wave(3, 2, row, column, step);
}

/* Cuts the plate into `high` by `wide` tiles, and returns this rank's. */
static struct tile tile_make(int rank, int high, int wide)
{
    int down = rank / wide, across = rank % wide;
    struct tile tile = {
        .first_row = (int)((long)points * down / high),
        .first_column = (int)((long)points * across / wide),
        .neighbours = {down > 0 ? rank - wide : MPI_PROC_NULL, down < high - 1 ? rank + wide : MPI_PROC_NULL,
                       across > 0 ? rank - 1 : MPI_PROC_NULL, across < wide - 1 ? rank + 1 : MPI_PROC_NULL},
    };

    tile.rows = (int)((long)points * (down + 1) / high) - tile.first_row;
    tile.columns = (int)((long)points * (across + 1) / wide) - tile.first_column;
    MPI_Type_contiguous(tile.columns, MPI_DOUBLE, &tile.row_type);
    MPI_Type_vector(tile.rows, 1, tile.columns + 2, MPI_DOUBLE, &tile.column_type);
    MPI_Type_commit(&tile.row_type);
    MPI_Type_commit(&tile.column_type);
    return tile;
}

static void exchange_halo(const struct tile *tile, double *heat)
{
    size_t edges[SIDES] = {at(tile, 1, 1), at(tile, tile->rows, 1), at(tile, 1, 1), at(tile, 1, tile->columns)};
    size_t halos[SIDES] = {at(tile, 0, 1), at(tile, tile->rows + 1, 1), at(tile, 1, 0), at(tile, 1, tile->columns + 1)};
    MPI_Request requests[2 * SIDES];

    for (int side = 0; side < SIDES; side++) {
        MPI_Datatype type = side < WEST ? tile->row_type : tile->column_type;

        MPI_Irecv(&heat[halos[side]], 1, type, tile->neighbours[side], 0, MPI_COMM_WORLD, &requests[side]);
        MPI_Isend(&heat[edges[side]], 1, type, tile->neighbours[side], 0, MPI_COMM_WORLD, &requests[SIDES + side]);
    }
    MPI_Waitall(2 * SIDES, requests, MPI_STATUSES_IGNORE);
}

static void advance(const struct tile *tile, const double *restrict heat, double *restrict next)
{
    size_t width = at(tile, 1, 0);

    for (int row = 1; row <= tile->rows; row++)
        for (size_t i = at(tile, row, 1); i <= at(tile, row, tile->columns); i++)
            next[i] =
                heat[i] + diffusion * (heat[i - width] + heat[i + width] + heat[i - 1] + heat[i + 1] - 4 * heat[i]);
}

/* Returns the tile's largest error after the last step. */
static double solve(const struct tile *tile)
{
    size_t length = at(tile, tile->rows + 2, 0);
    double *both = calloc(2 * length, sizeof *both), error = 0;

    if (!both) {
        fprintf(stderr, "heat: out of memory\n");
        exit(1);
    }
    for (int row = 1; row <= tile->rows; row++)
        for (int column = 1; column <= tile->columns; column++)
            both[at(tile, row, column)] = exact(tile, row, column, 0);
    for (int step = 0; step < steps; step++) {
        exchange_halo(tile, both + step % 2 * length);
        advance(tile, both + step % 2 * length, both + (step + 1) % 2 * length);
    }
    for (int row = 1; row <= tile->rows; row++) {
        for (int column = 1; column <= tile->columns; column++) {
            double miss = fabs(both[steps % 2 * length + at(tile, row, column)] - exact(tile, row, column, steps));

            error = isnan(miss) ? INFINITY : fmax(error, miss);
        }
    }
    free(both);
    return error;
}

/* Returns -1 for anything but a number from 0 to 100 million. */
static int parse_count(const char *text)
{
    char *end;
    long count = strtol(text, &end, 10);

    return end == text || *end || count < 0 || count > 100000000 ? -1 : (int)count;
}

int main(int argc, char **argv)
{
    int rank, size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    int high = (int)sqrt(size);
    while (size % high)
        high--;
    int wide = size / high;
    points = argc > 1 ? parse_count(argv[1]) : points;
    steps = argc > 2 ? parse_count(argv[2]) : steps;
    if (argc > 3 || points < wide || steps < 0) {
        if (rank == 0)
            fprintf(stderr, "usage: heat [POINTS [STEPS]], with at least %d points a side for %d ranks\n", wide, size);
        MPI_Finalize();
        return 2;
    }

    struct tile tile = tile_make(rank, high, wide);
    double start = MPI_Wtime(), error = solve(&tile);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int correct = error < 1e-14 * (steps + 1);
    if (rank == 0)
        printf("heat: %d x %d points, %d steps, %d x %d ranks, %.2f s; largest error %.1e: %s\n", points, points, steps,
               high, wide, MPI_Wtime() - start, error, correct ? "correct" : "WRONG");
    MPI_Type_free(&tile.row_type);
    MPI_Type_free(&tile.column_type);
    MPI_Finalize();
    return !correct;
}
