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

static void allreduces(MPI_Comm comm, int calls)
{
    for (int call = 0; call < calls; call++) {
        int64_t term = rank + call, sum;

        MPI_Allreduce(&term, &sum, 1, MPI_INT64_T, MPI_SUM, comm);
        CHECK_EQUAL(sum, size * (size - 1) / 2 + size * call);
    }
}

/* On a duplicate of a communicator whose ranks are dealt out anew, and which outlives it. */
static void shuffled_allreduces(int calls)
{
    MPI_Comm shuffled, copy;

    MPI_Comm_split(WORLD, 0, rank * 5 % 7, &shuffled);
    MPI_Comm_dup(shuffled, &copy);
    allreduces(copy, 1);
    MPI_Comm_free(&shuffled);
    allreduces(copy, calls);
    MPI_Comm_free(&copy);
}

int main(int argc, char **argv)
{
    test_open(MPI_THREAD_SINGLE);
    if (argc == 3 && !strcmp(argv[1], "world")) {
        allreduces(WORLD, (int)strtol(argv[2], NULL, 10));
    } else if (argc == 3 && !strcmp(argv[1], "shuffled")) {
        shuffled_allreduces((int)strtol(argv[2], NULL, 10));
    } else {
        CHECK(argc == 2 && !strcmp(argv[1], "starved"));
        starved();
    }
    return MPI_Finalize();
}
