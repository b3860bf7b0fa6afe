/*
 * Reading and writing a status.
 *
 * abis: all
 * run: 1
 */
#include "p2p.h"

#include <limits.h>

static void check_counts(const MPI_Status *status, MPI_Datatype type, MPI_Count count, MPI_Count elements)
{
    MPI_Count large[] = {-1, -1, -1};
    int small[] = {-1, -1};

    MPI_Get_count(status, type, &small[0]);
    MPI_Get_count_c(status, type, &large[0]);
    MPI_Get_elements(status, type, &small[1]);
    MPI_Get_elements_c(status, type, &large[1]);
    MPI_Get_elements_x(status, type, &large[2]);
    CHECK_EQUAL(small[0], count > INT_MAX ? MPI_UNDEFINED : count);
    CHECK_EQUAL(large[0], count);
    CHECK_EQUAL(small[1], elements > INT_MAX ? MPI_UNDEFINED : elements);
    CHECK_EQUAL(large[1], elements);
    CHECK_EQUAL(large[2], elements);
}

static void test_counts_of_received(MPI_Datatype triple)
{
    int out[9] = {0}, in[9];
    MPI_Datatype empty;
    MPI_Status status;

    for (int count = 0; count <= 9; count++) {
        MPI_Sendrecv(out, count, MPI_INT, rank, 0, in, 3, triple, rank, 0, WORLD, spoiled(&status, 1));
        check_counts(&status, triple, count % 3 ? MPI_UNDEFINED : count / 3, count);
    }
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Sendrecv(out, 5, empty, rank, 0, in, 7, empty, rank, 0, WORLD, spoiled(&status, 1));
    check_counts(&status, empty, 0, 0);
    MPI_Type_free(&empty);
}

/* The count and the cancelled flag share bits in some ABIs, so each is set while the other must hold. */
static void test_setting(MPI_Datatype triple)
{
    const MPI_Count counts[] = {0, 6, 7, INT_MAX, 3LL << 31, (1LL << 40) + 1};
    MPI_Status status = {0};
    int got[3];

    MPI_Status_set_source(&status, 11);
    MPI_Status_set_tag(&status, 12);
    MPI_Status_set_error(&status, MPI_ERR_OTHER);
    for (int i = 0; i < COUNT_OF(counts); i++) {
        MPI_Status_set_cancelled(&status, i % 2);
        if (counts[i] <= INT_MAX)
            MPI_Status_set_elements(&status, triple, (int)counts[i]);
        else
            (i % 2 ? MPI_Status_set_elements_x : MPI_Status_set_elements_c)(&status, triple, counts[i]);
        CHECK_EQUAL(status_cancelled(&status), i % 2);
        MPI_Status_set_cancelled(&status, !(i % 2));
        CHECK_EQUAL(status_cancelled(&status), !(i % 2));
        check_counts(&status, triple, counts[i] % 3 ? MPI_UNDEFINED : counts[i] / 3, counts[i]);
    }
    MPI_Status_get_source(&status, &got[0]);
    MPI_Status_get_tag(&status, &got[1]);
    MPI_Status_get_error(&status, &got[2]);
    CHECK(got[0] == 11 && got[1] == 12 && got[2] == MPI_ERR_OTHER);
    CHECK(status.MPI_SOURCE == 11 && status.MPI_TAG == 12 && status.MPI_ERROR == MPI_ERR_OTHER);
}

int main(void)
{
    MPI_Datatype triple;

    test_open(MPI_THREAD_SINGLE);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    test_counts_of_received(triple);
    test_setting(triple);
    MPI_Type_free(&triple);
    return MPI_Finalize();
}
