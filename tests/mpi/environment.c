/* Starting and ending MPI, questions about the library, and handles as integers.
 * abis: all
 * run: 1
 * run: 3 LEVEL=1
 * run: 1 LEVEL=2
 * run: 2 LEVEL=3
 */
#include "check.h"

#include <pthread.h>
#include <unistd.h>

static void check_phase(bool initialized, bool finalized)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING];
    int flag, major, minor, length;

    MPI_Initialized(&flag);
    CHECK_EQUAL(flag, initialized);
    MPI_Finalized(&flag);
    CHECK_EQUAL(flag, finalized);

    MPI_Get_version(&major, &minor);
    CHECK(major == 5 && minor == 0);
    MPI_Abi_get_version(&major, &minor);
#ifdef MPI_ABI_VERSION
    CHECK(major == 1 && minor == 0);
#else
    CHECK(major == -1 && minor == -1);
#endif
    MPI_Get_library_version(text, &length);
    CHECK(!strncmp(text, "Godwit ", 7));
    CHECK_EQUAL(length, strlen(text));
}

static void *ask_if_main(void *flag)
{
    MPI_Is_thread_main(flag);
    return NULL;
}

static void test_threads(int level)
{
    int provided, flag = -1;
    pthread_t thread;

    MPI_Query_thread(&provided);
    CHECK_EQUAL(provided, level);
    ask_if_main(&flag);
    CHECK_EQUAL(flag, 1);
    CHECK(!pthread_create(&thread, NULL, ask_if_main, &flag) && !pthread_join(thread, NULL));
    CHECK_EQUAL(flag, 0);
}

static void test_machine(void)
{
    char name[MPI_MAX_PROCESSOR_NAME], host[MPI_MAX_PROCESSOR_NAME], pair[2];
    double start = MPI_Wtime();
    MPI_Aint first, second;
    int length;

    MPI_Get_processor_name(name, &length);
    gethostname(host, sizeof host);
    CHECK(!strcmp(name, host));
    CHECK_EQUAL(length, strlen(host));

    usleep(2000);
    CHECK(MPI_Wtime() - start > 0.001);
    CHECK(MPI_Wtick() > 0 && MPI_Wtick() < 0.1);
    CHECK_EQUAL(MPI_Pcontrol(1, "more"), MPI_SUCCESS);

    MPI_Get_address(pair, &first);
    MPI_Get_address(pair + 1, &second);
    CHECK_EQUAL(MPI_Aint_add(first, 1), second);
    CHECK_EQUAL(MPI_Aint_diff(first, second), -1);
}

static void test_memory(void)
{
    MPI_Info info;
    char *block;

    MPI_Alloc_mem(0, MPI_INFO_NULL, &block);
    MPI_Free_mem(block);

    MPI_Info_create(&info);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536");
    MPI_Alloc_mem(100, info, &block);
    CHECK_EQUAL((uintptr_t)block % 65536, 0);
    memset(block, 1, 100);
    MPI_Free_mem(block);

    errors_return(true);
    MPI_Info_set(info, "mpi_minimum_memory_alignment", "48");
    CHECK_CLASS(MPI_Alloc_mem(1, info, &block), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Alloc_mem(-1, MPI_INFO_NULL, &block), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Alloc_mem(1, MPI_INFO_NULL, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    errors_return(false);
    MPI_Info_free(&info);
}

#define CHECK_ROUND_TRIP(kind, handle) \
    CHECK(MPI_##kind##_fromint(MPI_##kind##_toint(handle)) == (handle) && \
          MPI_##kind##_f2c(MPI_##kind##_c2f(handle)) == (handle))

static void test_conversions(void)
{
    MPI_Status status = {.MPI_SOURCE = 3, .MPI_TAG = 4, .MPI_ERROR = 5}, copy;
    MPI_Fint fortran[MPI_F_STATUS_SIZE];
    MPI_Comm comm;
    MPI_Info info;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Info_create(&info);
    CHECK_ROUND_TRIP(Comm, comm);
    CHECK_ROUND_TRIP(Comm, MPI_COMM_NULL);
    CHECK_ROUND_TRIP(Info, info);
    CHECK_ROUND_TRIP(Type, MPI_DOUBLE_INT);
    CHECK_ROUND_TRIP(Op, MPI_SUM);
    CHECK_ROUND_TRIP(Group, MPI_GROUP_EMPTY);
    CHECK_ROUND_TRIP(Request, MPI_REQUEST_NULL);
    CHECK_ROUND_TRIP(Message, MPI_MESSAGE_NO_PROC);
    CHECK_ROUND_TRIP(Errhandler, MPI_ERRORS_RETURN);
    /* The standard ABI fixes the integers of predefined handles, and keeps those below 4096 for them. */
#ifdef MPI_ABI_VERSION
    CHECK_EQUAL(MPI_Comm_toint(WORLD), (intptr_t)WORLD);
#endif
    CHECK((unsigned)MPI_Comm_toint(comm) >= 4096);
    MPI_Info_free(&info);
    MPI_Comm_free(&comm);

    MPI_Status_c2f(&status, fortran);
    CHECK(fortran[MPI_F_SOURCE] == 3 && fortran[MPI_F_TAG] == 4 && fortran[MPI_F_ERROR] == 5);
    MPI_Status_f2c(fortran, &copy);
    CHECK(!memcmp(&copy, &status, sizeof copy));
}

static int kept_code;

static void keep_code(MPI_Comm *comm, int *code, ...)
{
    (void)comm;
    kept_code = *code;
}

static void test_removed_names(void)
{
    MPI_Datatype type, vector, whole;
    MPI_Aint lb, ub, extent, address;
    MPI_Count bytes, low, length;
    MPI_Errhandler handler, got;

    MPI_Type_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){8, 32}, MPI_INT, &type);
    MPI_Type_lb(type, &lb);
    MPI_Type_ub(type, &ub);
    MPI_Type_extent(type, &extent);
    CHECK(lb == 8 && ub == 40 && extent == 32);
    MPI_Address(&lb, &address);
    CHECK(address == (MPI_Aint)&lb);
    MPI_Type_hvector(2, 1, 100, type, &vector);
    MPI_Type_struct(1, (int[]){1}, (MPI_Aint[]){4}, &vector, &whole);
    MPI_Type_size_x(whole, &bytes);
    MPI_Type_get_extent_x(whole, &low, &length);
    CHECK(bytes == 6 * sizeof(int) && low == 12 && length == 132);
    MPI_Type_get_true_extent_x(vector, &low, &length);
    CHECK(low == 8 && length == 132);
    MPI_Type_free(&type);
    MPI_Type_free(&vector);
    MPI_Type_free(&whole);

    MPI_Errhandler_create(keep_code, &handler);
    MPI_Errhandler_set(MPI_COMM_SELF, handler);
    MPI_Errhandler_get(MPI_COMM_SELF, &got);
    CHECK(got == handler && MPI_Type_lb(MPI_INT, NULL) == kept_code && kept_code == MPI_ERR_ARG);
    MPI_Errhandler_set(MPI_COMM_SELF, MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&got);
    MPI_Errhandler_free(&handler);
}

int main(void)
{
    const int levels[] = {MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE};
    const char *asked = getenv("LEVEL");
    int level = levels[asked ? *asked - '0' : 0];

    check_phase(false, false);
    test_open(level);
    check_phase(true, false);
    test_threads(level);
    test_machine();
    test_memory();
    test_conversions();
    test_removed_names();
    MPI_Finalize();
    check_phase(true, true);
    return 0;
}
