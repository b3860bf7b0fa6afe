/* Info objects, which also work before MPI_Init and after MPI_Finalize.
 * abis: all
 * run: 2
 */
#include "check.h"

static bool has(MPI_Info info, const char *key, const char *wanted)
{
    char value[MPI_MAX_INFO_VAL + 1];
    int flag, length = sizeof value;

    MPI_Info_get_string(info, key, &length, value, &flag);
    return wanted ? flag && !strcmp(value, wanted) && length == (int)strlen(wanted) + 1 : !flag;
}

static void check_keys(MPI_Info info, const char *letters)
{
    char key[MPI_MAX_INFO_KEY + 1];
    int count;

    MPI_Info_get_nkeys(info, &count);
    CHECK_EQUAL(count, strlen(letters));
    for (int i = 0; i < count; i++) {
        MPI_Info_get_nthkey(info, i, key);
        CHECK(key[0] == letters[i] && !key[1]);
    }
}

static void test_order_and_copies(void)
{
    MPI_Info info, copy;

    MPI_Info_create(&info);
    MPI_Info_set(info, "c", "1");
    MPI_Info_set(info, "a", "");
    MPI_Info_set(info, "b", " 3 ");
    MPI_Info_set(info, "c", "again");
    MPI_Info_dup(info, &copy);
    MPI_Info_delete(info, "a");
    check_keys(info, "cb");
    CHECK(has(info, "a", NULL) && has(info, "C", NULL));
    MPI_Info_free(&info);
    CHECK(info == MPI_INFO_NULL);

    check_keys(copy, "cab");
    CHECK(has(copy, "c", "again") && has(copy, "a", "") && has(copy, "b", " 3 "));
    MPI_Info_free(&copy);
}

static void test_short_buffers(void)
{
    char value[] = "xxxxxx";
    int flag, length = 0;
    MPI_Info info;

    MPI_Info_create(&info);
    MPI_Info_set(info, "key", "value");
    MPI_Info_get_string(info, "key", &length, NULL, &flag);
    CHECK(flag && length == 6);
    length = 3;
    MPI_Info_get_string(info, "other", &length, value, &flag);
    CHECK(!flag && length == 3 && !strcmp(value, "xxxxxx"));
    MPI_Info_get_string(info, "key", &length, value, &flag);
    CHECK(flag && length == 6 && !memcmp(value, "va\0xxx", sizeof value));
    MPI_Info_get(info, "key", 3, value, &flag);
    CHECK(flag && !memcmp(value, "val\0xx", sizeof value));
    MPI_Info_get_valuelen(info, "key", &length, &flag);
    CHECK(flag && length == 5);
    MPI_Info_free(&info);
}

static void test_environment(const char *command)
{
    static char word[2 * MPI_MAX_INFO_VAL];
    char number[16];
    MPI_Info info;

    snprintf(number, sizeof number, "%d", size);
    CHECK(has(MPI_INFO_ENV, "maxprocs", number) && has(MPI_INFO_ENV, "thread_level", "MPI_THREAD_FUNNELED"));
    CHECK(has(MPI_INFO_ENV, "command", command) && has(MPI_INFO_ENV, "argv", NULL));

    MPI_Info_create_env(3, (char *[]){"solver", "-v", "in put"}, &info);
    CHECK(has(info, "command", "solver") && has(info, "argv", "-v in put") && has(info, "maxprocs", NULL));
    MPI_Info_free(&info);

    memset(word, 'w', sizeof word - 1);
    MPI_Info_create_env(3, (char *[]){"a", word, word}, &info);
    word[MPI_MAX_INFO_VAL - 2] = '\0';
    CHECK(has(info, "argv", word));
    MPI_Info_free(&info);

    MPI_Abi_get_info(&info);
    CHECK(has(info, "mpi_count_size", "8") && has(info, "mpi_offset_size", "8"));
    MPI_Info_free(&info);
}

static void test_mistakes(void)
{
    static char text[MPI_MAX_INFO_VAL + 2];
    const char *end = text + sizeof text - 1;
    MPI_Info info, stale, environment = MPI_INFO_ENV;
    int number = -1;

    errors_return(true);
    memset(text, 'k', sizeof text - 1);
    MPI_Info_create(&info);
    CHECK_CLASS(MPI_Info_set(info, end - MPI_MAX_INFO_KEY, end - MPI_MAX_INFO_VAL), MPI_SUCCESS);
    CHECK_CLASS(MPI_Info_set(info, end - MPI_MAX_INFO_KEY - 1, "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, NULL, "value"), MPI_ERR_INFO_KEY);
    CHECK_CLASS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    CHECK_CLASS(MPI_Info_delete(info, "key"), MPI_ERR_INFO_NOKEY);
    CHECK_CLASS(MPI_Info_get_nthkey(info, 1, text), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_get_string(info, "key", &number, text, &number), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Info_get_nkeys(MPI_INFO_NULL, &number), MPI_ERR_INFO);
    CHECK_CLASS(MPI_Info_free(&environment), MPI_ERR_INFO);
    stale = info;
    MPI_Info_free(&info);
    CHECK_CLASS(MPI_Info_free(&stale), MPI_ERR_INFO);
    errors_return(false);
}

int main(int argc, char **argv)
{
    MPI_Info early;

    test_order_and_copies();
    MPI_Info_create_env(argc, argv, &early);
    test_open(MPI_THREAD_FUNNELED);
    test_short_buffers();
    test_environment(argv[0]);
    test_mistakes();
    MPI_Finalize();
    CHECK(has(early, "command", argv[0]));
    MPI_Info_free(&early);
    test_order_and_copies();
    return 0;
}
