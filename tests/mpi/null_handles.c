/* Where a null handle is no error, and the names of types that have two.
 * abis: all
 * run: 1 */
#include "check.h"

static bool type_is_named(MPI_Datatype type, const char *wanted)
{
    char name[MPI_MAX_OBJECT_NAME];
    int length;

    MPI_Type_get_name(type, name, &length);
    return strcmp(name, wanted) == 0 && length == (int)strlen(wanted);
}

int main(void)
{
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Status status;
    int length;

    test_open(MPI_THREAD_SINGLE);
    MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
    CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
    CHECK(type_is_named(MPI_DATATYPE_NULL, "MPI_DATATYPE_NULL"));
    CHECK(type_is_named(MPI_LONG_LONG, "MPI_LONG_LONG_INT"));
    CHECK(type_is_named(MPI_C_FLOAT_COMPLEX, "MPI_C_COMPLEX"));
    MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, 0, 7, NULL, 0, MPI_DATATYPE_NULL, 0, 7, WORLD, &status);
    CHECK_EQUAL(status.MPI_TAG, 7);
    return MPI_Finalize();
}
