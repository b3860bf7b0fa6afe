/* Where a null handle is no error, and the names of types that have two.
 * abis: all
 * run: 1 */
#include "check.h"

int main(void)
{
    MPI_Status status;

    test_open(MPI_THREAD_SINGLE);
    CHECK_NAME(MPI_Comm_get_name, MPI_COMM_NULL, "MPI_COMM_NULL");
    CHECK_NAME(MPI_Type_get_name, MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL");
    CHECK_NAME(MPI_Type_get_name, MPI_LONG_LONG, "MPI_LONG_LONG_INT");
    CHECK_NAME(MPI_Type_get_name, MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX");
    /* Programs built for MPICH know its MPIX_C_FLOAT16 by this number. */
    if (MPI_Type_toint(MPI_INT) == 0x4c000405)
        CHECK_NAME(MPI_Type_get_name, MPI_Type_fromint(0x4c000246), "MPI_FLOAT16");
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 0, 7, NULL, 0, MPI_DATATYPE_NULL, 0, 7, WORLD, &status);
    CHECK_EQUAL(status.MPI_TAG, 7);
    return MPI_Finalize();
}
