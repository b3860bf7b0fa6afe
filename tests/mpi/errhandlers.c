/* Error handlers, classes and strings, and the argument checks that all chapters share.
 * abis: all
 * run: 1
 */
#include "check.h"

static int calls, last_code;
static MPI_Comm last_comm;

/* A handler may call MPI, and may change its arguments without effect. */
static void record(MPI_Comm *comm, int *code, ...)
{
    calls++;
    last_comm = *comm;
    last_code = *code;
    CHECK(class_of(*code) != MPI_SUCCESS);
    *code = MPI_SUCCESS;
}

static void check_raised(MPI_Comm comm, int code)
{
    CHECK(calls == 1 && last_comm == comm);
    CHECK_EQUAL(last_code, code);
    calls = 0;
}

static void test_handlers(void)
{
    MPI_Errhandler handler, got;
    MPI_Comm comm, child, world = WORLD;
    int number;

    MPI_Comm_get_errhandler(WORLD, &got);
    CHECK(got == MPI_ERRORS_ARE_FATAL);
    MPI_Errhandler_free(&got);
    CHECK(got == MPI_ERRHANDLER_NULL);

    MPI_Comm_create_errhandler(record, &handler);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, handler);
    got = handler;
    MPI_Errhandler_free(&handler);
    CHECK_CLASS(MPI_Comm_set_errhandler(comm, got), MPI_ERR_ERRHANDLER);
    check_raised(comm, MPI_ERR_ERRHANDLER);

    MPI_Comm_dup(comm, &child);
    MPI_Comm_free(&comm);
    CHECK_EQUAL(MPI_Comm_call_errhandler(child, MPI_ERR_IO), MPI_SUCCESS);
    check_raised(child, MPI_ERR_IO);

    /* What belongs to no valid communicator goes to MPI_COMM_SELF, once that has been given a handler. */
    MPI_Comm_get_errhandler(child, &handler);
    MPI_Comm_free(&child);
    MPI_Comm_set_errhandler(WORLD, handler);
    CHECK_CLASS(MPI_Type_size(MPI_INT, NULL), MPI_ERR_ARG);
    check_raised(WORLD, MPI_ERR_ARG);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    CHECK_CLASS(MPI_Comm_size(MPI_COMM_NULL, &number), MPI_ERR_COMM);
    check_raised(MPI_COMM_SELF, MPI_ERR_COMM);
    CHECK_CLASS(MPI_Initialized(NULL), MPI_ERR_ARG);
    check_raised(MPI_COMM_SELF, MPI_ERR_ARG);

    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Errhandler_free(&handler);
    CHECK_CLASS(MPI_Comm_free(&world), MPI_ERR_COMM);
    check_raised(WORLD, MPI_ERR_COMM);
}

static int refuse_copy(MPI_Comm comm, int keyval, void *code, void *in, void *out, int *flag)
{
    (void)comm, (void)keyval, (void)in, (void)out, (void)flag;
    return *(int *)code;
}

static void test_callback_code(int code)
{
    MPI_Comm copy;
    int keyval;

    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &keyval, &code);
    MPI_Comm_set_attr(WORLD, keyval, NULL);
    CHECK_EQUAL(MPI_Comm_dup(WORLD, &copy), code);
    MPI_Comm_delete_attr(WORLD, keyval);
    MPI_Comm_free_keyval(&keyval);
}

static const char *string_of(int code)
{
    static char text[MPI_MAX_ERROR_STRING];
    int length;

    CHECK_CLASS(MPI_Error_string(code, text, &length), MPI_SUCCESS);
    CHECK_EQUAL(length, strlen(text));
    return text;
}

static int last_used_code(void)
{
    int *value, flag;

    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &value, &flag);
    CHECK(flag);
    return *value;
}

static void test_predefined_codes(void)
{
    int class;

    for (int code = MPI_SUCCESS; code <= MPI_ERR_ASSERT; code++)
        CHECK(class_of(code) == code && !strncmp(string_of(code), "MPI_", 4));
    CHECK(strstr(string_of(MPI_ERR_ABI), "MPI_ERR_ABI: "));
    CHECK_EQUAL(class_of(MPI_T_ERR_INVALID_NAME), MPI_T_ERR_INVALID_NAME);
    CHECK_CLASS(MPI_Error_class(-1, &class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Error_class(MPI_ERR_LASTCODE + 1, &class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Add_error_string(MPI_ERR_TAG, "mine"), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(MPI_ERR_TAG), MPI_ERR_ARG);
}

static void test_added_codes(void)
{
    int class, code, other;

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Add_error_code(MPI_ERR_IO, &other);
    CHECK(class > MPI_ERR_LASTCODE && last_used_code() == class);
    CHECK(class_of(class) == class && class_of(code) == class && class_of(other) == MPI_ERR_IO);
    CHECK(!*string_of(code));
    MPI_Add_error_string(code, "first");
    MPI_Add_error_string(code, "100%s second");
    CHECK(!strcmp(string_of(code), "100%s second"));
    test_callback_code(code);

    CHECK_CLASS(MPI_Add_error_code(code, &other), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(other), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_string(code), MPI_SUCCESS);
    CHECK_CLASS(MPI_Remove_error_string(code), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_code(code), MPI_SUCCESS);
    CHECK_CLASS(MPI_Remove_error_code(class), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Remove_error_class(class), MPI_SUCCESS);
    CHECK_CLASS(MPI_Remove_error_code(other), MPI_SUCCESS);
    CHECK_CLASS(MPI_Error_class(code, &other), MPI_ERR_ARG);
    CHECK_EQUAL(last_used_code(), MPI_ERR_LASTCODE);
}

/* A handle of another kind, or plain garbage, is refused without being followed. */
static void test_wild_handles(void)
{
    MPI_Comm comm;
    int number;

    MPI_Comm_dup(WORLD, &comm);

    const intptr_t wild[] = {0, -1, 0x12345609, 0x12345605, INT32_MIN, (intptr_t)MPI_SUM, (intptr_t)comm + 1};

    for (int i = 0; i < COUNT_OF(wild); i++) {
        CHECK_CLASS(MPI_Comm_size((MPI_Comm)wild[i], &number), MPI_ERR_COMM);
        CHECK_CLASS(MPI_Type_size((MPI_Datatype)wild[i], &number), MPI_ERR_TYPE);
        CHECK_CLASS(MPI_Group_size((MPI_Group)wild[i], &number), MPI_ERR_GROUP);
    }
    CHECK_CLASS(MPI_Comm_size(MPI_Comm_fromint(0x12345609), &number), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Type_size(MPI_Type_fromint(MPI_Comm_toint(comm)), &number), MPI_ERR_TYPE);
    MPI_Comm_free(&comm);
}

static void test_buffers(void)
{
    MPI_Datatype type;
    int number = 0;

    MPI_Type_contiguous(1, MPI_INT, &type);
    CHECK_CLASS(MPI_Send(&number, 1, type, MPI_PROC_NULL, 0, WORLD), MPI_ERR_TYPE);
    MPI_Type_free(&type);
    CHECK_CLASS(MPI_Send(&number, -1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send_c(&number, INT64_MAX / 2, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Send(NULL, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD), MPI_SUCCESS);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_handlers();
    errors_return(true);
    test_predefined_codes();
    test_added_codes();
    test_wild_handles();
    test_buffers();
    MPI_Finalize();
    return 0;
}
