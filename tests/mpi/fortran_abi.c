/* What C can ask about Fortran.
 * run: 1
 * abis: all */
#include "check.h"

static void test_info(void)
{
    MPI_Info info;
    char value[8];
    int length = sizeof value, found;

    MPI_Abi_get_fortran_info(&info);
    MPI_Info_get_string(info, "mpi_double_precision_size", &length, value, &found);
    MPI_Type_size(MPI_DOUBLE_PRECISION, &length);
    CHECK(found && strtol(value, NULL, 10) == length);
    CHECK_EQUAL(class_of(MPI_Abi_set_fortran_info(info)), MPI_ERR_ABI);
    MPI_Info_free(&info);
}

static void test_booleans(void)
{
    int16_t yes[2] = {7, 7}, no[2] = {7, 7};
    int is_set = 0;

    MPI_Abi_get_fortran_booleans(sizeof *yes, yes, no, &is_set);
    CHECK(is_set && yes[0] == 1 && no[0] == 0 && yes[1] == 7 && no[1] == 7);
    CHECK_EQUAL(class_of(MPI_Abi_get_fortran_booleans(3, yes, no, &is_set)), MPI_ERR_ARG);
    CHECK_EQUAL(class_of(MPI_Abi_set_fortran_booleans(sizeof *yes, yes, no)), MPI_ERR_ABI);
}

static void test_statuses(void)
{
    MPI_Status first = {.MPI_TAG = 5}, last;
    MPI_F08_status modern, again;
    MPI_Fint numbers[MPI_F_STATUS_SIZE];
    int count;

    MPI_Status_set_elements(&first, MPI_INT, 3);
    MPI_Status_c2f08(&first, &modern);
    MPI_Status_f082f(&modern, numbers);
    MPI_Status_f2f08(numbers, &again);
    MPI_Status_f082c(&again, &last);
    MPI_Get_count(&last, MPI_INT, &count);
    CHECK(modern.MPI_TAG == 5 && numbers[MPI_F_TAG] == 5 && last.MPI_TAG == 5 && count == 3);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    errors_return(true);
    test_info();
    test_booleans();
    test_statuses();
    return MPI_Finalize();
}
