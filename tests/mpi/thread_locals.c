/*
 * Godwit's threads have stack to spare beside thread-local data that is larger than the usual stack.
 *
 * run: 2
 */
#include "outside.h"

enum { COUNT = 50000 };

static _Thread_local volatile char work[24 << 20];

int main(void)
{
    static double own[2 * COUNT], ones[COUNT];
    MPI_Datatype alternate;
    MPI_Win window;

    work[sizeof work - 1] = 1;
    test_open(MPI_THREAD_FUNNELED);
    pipes_open();
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    MPI_Type_vector(COUNT, 1, 2, MPI_DOUBLE, &alternate);
    MPI_Type_commit(&alternate);
    MPI_Win_create(own, sizeof own, sizeof *own, MPI_INFO_NULL, WORLD, &window);
    if (rank == 0) {
        pipe_await(1);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Accumulate(ones, COUNT, MPI_DOUBLE, 1, 0, 1, alternate, MPI_SUM, window);
        MPI_Win_unlock(1, window);
        pipe_tell(1);
    } else {
        pipe_tell(0);
        pipe_await(0);
    }
    MPI_Win_free(&window);
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK(own[i] == (rank == 1 && i % 2 == 0));
    MPI_Type_free(&alternate);
    return MPI_Finalize();
}
