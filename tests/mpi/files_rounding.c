/*
 * A conversion that is done after its call has returned uses that call's floating-point mode.
 *
 * run: 1
 */
#include "files.h"

#include <fenv.h>

enum { COUNT = 1 << 16 };

static int mode_seen = -1;

static int convert(void *memory, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state)
{
    (void)type, (void)state;
    memcpy((int *)memory + first, stored, count * sizeof(int));
    mode_seen = fegetround();
    return MPI_SUCCESS;
}

static int measure(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = sizeof(int);
    return MPI_SUCCESS;
}

int main(void)
{
    static int ints[COUNT];
    MPI_Request request;

    test_open(MPI_THREAD_SINGLE);
    folder_enter();

    MPI_File file = file_opened("data", SCRATCH);

    MPI_Register_datarep("watched", convert, MPI_CONVERSION_FN_NULL, measure, NULL);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "watched", MPI_INFO_NULL);
    MPI_File_write_at(file, 0, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    fesetround(FE_UPWARD);
    MPI_File_iread_at(file, 0, ints, COUNT, MPI_INT, &request);
    fesetround(FE_DOWNWARD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQUAL(mode_seen, FE_UPWARD);
    CHECK_EQUAL(fegetround(), FE_DOWNWARD);
    MPI_File_close(&file);
    folder_leave();
    return MPI_Finalize();
}
