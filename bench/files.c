/*
 * Times the collective write of a block-cyclic matrix of doubles to an empty file, and checks what the file then holds.
 *
 *     mpiexec -n 2 ./files PATH [SIDE [BLOCK]]
 *
 * The time is the median of several runs, each from setting the view until the slowest rank has closed the file.
 * Nothing is flushed, so on a local disk this measures the library and the page cache. The file must not exist, and is
 * deleted.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { RUNS = 9 };

static int rank, size, side, block, grid[2];

static int owner_of(int row, int column)
{
    return row / block % grid[0] * grid[1] + column / block % grid[1];
}

static double timed_write(const char *path, MPI_Datatype part, const double *values, int count)
{
    MPI_File file;
    MPI_Info hints;

    MPI_Info_create(&hints);
    MPI_Info_set(hints, "sync_on_close", "false");
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL, hints, &file);
    MPI_Info_free(&hints);
    MPI_Barrier(MPI_COMM_WORLD);

    double start = MPI_Wtime();

    MPI_File_set_view(file, 0, MPI_DOUBLE, part, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    double seconds = MPI_Wtime() - start;

    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return seconds;
}

/* Each element holds its own number, from 1. Closing deletes the file. */
static int wrong_elements(const char *path)
{
    double *line = calloc(side, sizeof *line);
    MPI_File file;
    int wrong = 0;

    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    for (int row = rank; row < side; row += size) {
        MPI_File_read_at(file, (MPI_Offset)sizeof *line * row * side, line, side, MPI_DOUBLE, MPI_STATUS_IGNORE);
        for (int column = 0; column < side; column++)
            wrong += line[column] != (double)row * side + column + 1;
    }
    MPI_File_close(&file);
    free(line);
    MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return wrong;
}

static int compare(const void *left, const void *right)
{
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

int main(int argc, char **argv)
{
    double seconds[RUNS];
    MPI_Datatype part;
    MPI_Count bytes;
    int dims[2] = {0}, count = 0, wrong = 0;

    side = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 4096;
    block = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 16;
    if (argc < 2 || side < 1 || side > 46340 || block < 1) {
        fprintf(stderr, "usage: files PATH [SIDE [BLOCK]], with a side from 1 to 46340 and a block of 1 or more\n");
        return 2;
    }
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);

    /* The longer side of the grid deals the columns, so that even two ranks interleave within a row. */
    MPI_Dims_create(size, 2, dims);
    grid[0] = dims[1];
    grid[1] = dims[0];
    MPI_Type_create_darray(size, rank, 2, (int[]){side, side}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC},
                           (int[]){block, block}, grid, MPI_ORDER_C, MPI_DOUBLE, &part);
    MPI_Type_commit(&part);
    MPI_Type_size_x(part, &bytes);

    double *values = malloc(bytes + 1);

    for (int row = 0; row < side; row++)
        for (int column = 0; column < side; column++)
            if (owner_of(row, column) == rank)
                values[count++] = (double)row * side + column + 1;
    for (int run = 0; run < RUNS; run++) {
        seconds[run] = timed_write(argv[1], part, values, count);
        wrong |= wrong_elements(argv[1]);
    }
    qsort(seconds, RUNS, sizeof *seconds, compare);
    if (rank == 0)
        printf("%d x %d doubles in blocks of %d on %d ranks: %.2f ms, %.0f MB/s, %s\n", side, side, block, size,
               seconds[RUNS / 2] * 1e3, 8e-6 * side * side / seconds[RUNS / 2], wrong ? "WRONG DATA" : "data checked");
    free(values);
    MPI_Type_free(&part);
    MPI_Finalize();
    return wrong != 0;
}
