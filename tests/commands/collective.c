/* `collective SCENE [CALLS]` makes the calls that test_collectives.py watches from outside. */
#include "../mpi/check.h"

static void leave_alone(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)in, (void)inout, (void)count, (void)type;
}

/* It needs scratch for an element that no address space could hold. */
static void starved(void)
{
    MPI_Datatype vast;
    MPI_Op op;
    int value = 0;

    MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)1 << 60, &vast);
    MPI_Type_commit(&vast);
    MPI_Op_create(leave_alone, true, &op);
    errors_return(true);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, vast, op, WORLD);
}

int main(int argc, char **argv)
{
    test_open(MPI_THREAD_SINGLE);
    CHECK(argc > 1 && !strcmp(argv[1], "starved"));
    starved();
    return MPI_Finalize();
}
