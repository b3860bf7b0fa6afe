/*
 * Windows as objects, and the errors of one-sided calls.
 *
 * abis: all
 * run: 1
 * run: 3
 */
#include "window.h"

#include <sys/resource.h>

static int next, deleted, handled;
static MPI_Win culprit;

static void *attribute(MPI_Win window, int key)
{
    void *value = NULL;
    int found;

    MPI_Win_get_attr(window, key, &value, &found);
    return found ? value : NULL;
}

static bool hint_is(MPI_Win window, const char *key, const char *wanted)
{
    char value[64] = "";
    int length = sizeof value, found;
    MPI_Info used;

    MPI_Win_get_info(window, &used);
    MPI_Info_get_string(used, key, &length, value, &found);
    MPI_Info_free(&used);
    return !strcmp(value, wanted);
}

static int count_deletion(MPI_Win window, int key, void *value, void *extra_state)
{
    CHECK(attribute(window, key) == value && extra_state == &deleted);
    deleted++;
    return MPI_SUCCESS;
}

static void test_attributes(enum flavor flavor)
{
    const int flavors[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE, MPI_WIN_FLAVOR_DYNAMIC,
                           MPI_WIN_FLAVOR_SHARED};
    struct window window = window_open(flavor, 24);
    MPI_Aint bytes;
    char *base;
    int key, unit;

    CHECK(attribute(window.handle, MPI_WIN_BASE) == (flavor == DYNAMIC ? MPI_BOTTOM : window.memory));
    CHECK_EQUAL(*(MPI_Aint *)attribute(window.handle, MPI_WIN_SIZE), flavor == DYNAMIC ? 0 : 24);
    CHECK_EQUAL(*(int *)attribute(window.handle, MPI_WIN_DISP_UNIT), 1);
    CHECK_EQUAL(*(int *)attribute(window.handle, MPI_WIN_CREATE_FLAVOR), flavors[flavor]);
    CHECK_EQUAL(*(int *)attribute(window.handle, MPI_WIN_MODEL), MPI_WIN_UNIFIED);
    CHECK(MPI_Win_fromint(MPI_Win_toint(window.handle)) == window.handle);
    CHECK(MPI_Win_f2c(MPI_Win_c2f(MPI_WIN_NULL)) == MPI_WIN_NULL);

    window.memory[0] = (char)(rank + 1);
    MPI_Win_fence(0, window.handle);
    MPI_Win_shared_query(window.handle, next, &bytes, &unit, &base);
    if (flavor == SHARED || (flavor != DYNAMIC && next == rank) ||
        (flavor == ALLOCATE && node_of(next) == node_of(rank) && !getenv("GODWIT_TRANSPORT")))
        CHECK(bytes == 24 && *base == next + 1);
    else
        CHECK(!bytes && !base);

    deleted = 0;
    MPI_Win_create_keyval(MPI_WIN_DUP_FN, count_deletion, &key, &deleted);
    MPI_Win_set_attr(window.handle, key, &unit);
    MPI_Win_delete_attr(window.handle, key);
    CHECK(!attribute(window.handle, key));
    MPI_Win_set_attr(window.handle, key, &key);
    MPI_Win_free_keyval(&key);
    window_close(&window);
    CHECK_EQUAL(deleted, 2);
}

static void test_names_and_hints(void)
{
    char *memory;
    MPI_Info hints;
    MPI_Win window;

    MPI_Info_create(&hints);
    MPI_Info_set(hints, "no_locks", " true ");
    MPI_Info_set(hints, "same_size", "perhaps");
    MPI_Info_set(hints, "mpi_minimum_memory_alignment", "1048576");
    MPI_Win_allocate_c(100, 4, hints, WORLD, &memory, &window);
    CHECK_EQUAL((uintptr_t)memory % 1048576, 0);
    CHECK(hint_is(window, "no_locks", "true") && hint_is(window, "same_size", "false"));
    MPI_Info_delete(hints, "no_locks");
    MPI_Info_set(hints, "accumulate_ordering", "none");
    MPI_Win_set_info(window, hints);
    CHECK(hint_is(window, "no_locks", "true") && hint_is(window, "accumulate_ordering", "none"));
    MPI_Info_free(&hints);

    CHECK_NAME(MPI_Win_get_name, window, "");
    MPI_Win_set_name(window, "bay");
    CHECK_NAME(MPI_Win_get_name, window, "bay");
    MPI_Win_free(&window);
}

static void test_query_of_private_memory(void)
{
    MPI_Aint bytes;
    MPI_Win window;
    int own, unit, *first;

    MPI_Win_create(&own, sizeof own, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_shared_query(window, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK(rank ? bytes == 0 : bytes == sizeof own && first == &own);
    MPI_Win_free(&window);
}

/* Each rank has as many ints as its number, so the first has none. */
static void test_shared_layout(void)
{
    MPI_Aint bytes, unit;
    int *own, *theirs, *first, members;
    MPI_Comm node;
    MPI_Win window;
    int place;

    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &place);
    MPI_Comm_size(node, &members);
    MPI_Win_allocate_shared_c(place * (MPI_Aint)sizeof(int), place + 1, MPI_INFO_NULL, node, &own, &window);
    MPI_Comm_free(&node);
    MPI_Win_shared_query_c(window, MPI_PROC_NULL, &bytes, &unit, &first);
    CHECK_EQUAL(bytes, members > 1 ? sizeof(int) : 0);
    for (int member = 1; member < members; member++) {
        MPI_Win_shared_query_c(window, member, &bytes, &unit, &theirs);
        CHECK(unit == member + 1 && theirs == first + member * (member - 1) / 2 && (member != place || theirs == own));
    }
    MPI_Win_free(&window);
}

/* A datatype may span attached regions, and the gaps between them. */
static void test_regions(void)
{
    int memory[6] = {0}, values[] = {1, 2, 3, 4};
    MPI_Aint own, theirs;
    MPI_Datatype pairs;
    MPI_Win window;

    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_attach(window, &memory[4], sizeof(int[2]));
    MPI_Win_attach(window, &memory[0], sizeof(int));
    MPI_Win_attach(window, &memory[1], sizeof(int));
    MPI_Get_address(memory, &own);
    MPI_Sendrecv(&own, 1, MPI_AINT, (rank + size - 1) % size, 0, &theirs, 1, MPI_AINT, next, 0, WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Type_vector(2, 2, 4, MPI_INT, &pairs);
    MPI_Type_commit(&pairs);
    MPI_Win_fence(0, window);
    MPI_Put(values, 4, MPI_INT, next, theirs, 1, pairs, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_SUCCESS);
    MPI_Put(values, 3, MPI_INT, next, theirs + 4, 3, MPI_INT, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Win_detach(window, &memory[2]), MPI_ERR_RMA_ATTACH);
    CHECK_CLASS(MPI_Win_detach(window, &memory[4]), MPI_SUCCESS);
    MPI_Win_fence(0, window);
    MPI_Accumulate(values, 4, MPI_INT, next, theirs, 1, pairs, MPI_SUM, window);
    CHECK_CLASS(MPI_Win_fence(0, window), MPI_ERR_RMA_RANGE);
    CHECK(!memcmp(memory, (int[]){1, 2, 0, 0, 3, 4}, sizeof memory));
    MPI_Type_free(&pairs);
    MPI_Win_free(&window);
}

/* The call finds the fault if the memory is mapped, and otherwise the flush does. */
#define CHECK_OUT_OF_RANGE(call) \
    do { \
        int early = class_of(call), late = class_of(MPI_Win_flush(next, window.handle)); \
        CHECK_EQUAL(early + late, MPI_ERR_RMA_RANGE); \
    } while (0)

static void test_range(enum flavor flavor)
{
    enum { BYTES = 40000 };
    static char data[BYTES + 1] = {1}, zeros[BYTES];
    struct window window = window_open(flavor, BYTES);
    MPI_Aint start = window.starts[next];
    MPI_Datatype backward;
    MPI_Request request;
    MPI_Win win = window.handle;

    MPI_Type_vector(2, 1, -1, MPI_CHAR, &backward);
    MPI_Type_commit(&backward);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, win);
    CHECK_OUT_OF_RANGE(MPI_Put(data, 1, MPI_INT, next, start + BYTES - 3, 1, MPI_INT, win));
    CHECK_OUT_OF_RANGE(MPI_Put(data, BYTES + 1, MPI_CHAR, next, start, BYTES + 1, MPI_CHAR, win));
    CHECK_OUT_OF_RANGE(MPI_Put(data, 2, MPI_CHAR, next, start, 1, backward, win));
    CHECK_OUT_OF_RANGE(MPI_Get(data, BYTES, MPI_CHAR, next, start + 1, BYTES, MPI_CHAR, win));
    CHECK_OUT_OF_RANGE(MPI_Fetch_and_op(data, data + 8, MPI_LONG, next, INT64_MAX, MPI_SUM, win));
    CHECK_OUT_OF_RANGE(MPI_Compare_and_swap(data, zeros, data + 8, MPI_INT, next, start + BYTES, win));

    int early = class_of(MPI_Rget(data, 1, MPI_INT, next, start + BYTES, 1, MPI_INT, win, &request));

    CHECK_EQUAL(early + class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)), MPI_ERR_RMA_RANGE);
    CHECK_CLASS(MPI_Win_unlock_all(win), MPI_SUCCESS);
    MPI_Barrier(WORLD);
    CHECK(!memcmp(window.memory, zeros, BYTES));
    MPI_Type_free(&backward);
    window_close(&window);
}

static void note_error(MPI_Win *window, int *code, ...)
{
    culprit = *window;
    handled = class_of(*code);
}

#define CHECK_RAISED(call, wanted) \
    do { \
        handled = MPI_SUCCESS; \
        CHECK_CLASS(call, wanted); \
        CHECK(handled == (wanted) && culprit == window); \
    } while (0)

static void check_epoch_errors(MPI_Win window)
{
    int value = 0;

    CHECK_RAISED(MPI_Put(&value, 1, MPI_INT, rank, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_unlock(rank, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_unlock_all(window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_flush(rank, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_flush_local_all(window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_complete(window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_test(window, &value), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_lock(-1, rank, 0, window), MPI_ERR_LOCKTYPE);
    CHECK_RAISED(MPI_Win_fence(-1, window), MPI_ERR_ASSERT);

    MPI_Win_post(MPI_GROUP_EMPTY, 0, window);
    CHECK_RAISED(MPI_Win_post(MPI_GROUP_EMPTY, 0, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_free(&window), MPI_ERR_RMA_SYNC);
    MPI_Win_wait(window);

    MPI_Win_fence(0, window);
    MPI_Get(&value, 1, MPI_INT, rank, 0, 1, MPI_INT, window);
    CHECK_RAISED(MPI_Win_lock_all(0, window), MPI_ERR_RMA_SYNC);
    MPI_Win_fence(0, window);

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    CHECK_RAISED(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_start(MPI_GROUP_EMPTY, 0, window), MPI_ERR_RMA_SYNC);
    CHECK_RAISED(MPI_Win_fence(0, window), MPI_ERR_RMA_SYNC);
    if (size > 1)
        CHECK_RAISED(MPI_Get(&value, 1, MPI_INT, next, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC);
    MPI_Win_unlock(rank, window);
    /* The lock has shown that the fence began no epoch. */
    CHECK_RAISED(MPI_Get(&value, 1, MPI_INT, rank, 0, 1, MPI_INT, window), MPI_ERR_RMA_SYNC);
}

static void check_argument_errors(MPI_Win window)
{
    int values[2] = {0};
    float real = 0;

    MPI_Win_lock_all(0, window);
    CHECK_EQUAL(MPI_Accumulate(values, 0, MPI_BYTE, rank, 0, 0, MPI_BYTE, MPI_SUM, window), MPI_SUCCESS);
    CHECK_RAISED(MPI_Put(values, 1, MPI_INT, size, 0, 1, MPI_INT, window), MPI_ERR_RANK);
    CHECK_RAISED(MPI_Put(values, 1, MPI_INT, rank, -1, 1, MPI_INT, window), MPI_ERR_DISP);
    CHECK_RAISED(MPI_Put(values, -1, MPI_INT, rank, 0, -1, MPI_INT, window), MPI_ERR_COUNT);
    CHECK_RAISED(MPI_Put(NULL, 1, MPI_INT, rank, 0, 1, MPI_INT, window), MPI_ERR_BUFFER);
    CHECK_RAISED(MPI_Put(values, 2, MPI_INT, rank, 0, 1, MPI_INT, window), MPI_ERR_TRUNCATE);
    CHECK_RAISED(MPI_Get(values, 1, MPI_INT, rank, 0, 2, MPI_INT, window), MPI_ERR_TRUNCATE);
    CHECK_RAISED(MPI_Accumulate(values, 1, MPI_INT, rank, 0, 1, MPI_INT, MPI_NO_OP, window), MPI_ERR_OP);
    CHECK_RAISED(MPI_Fetch_and_op(&real, values, MPI_FLOAT, rank, 0, MPI_BAND, window), MPI_ERR_OP);
    CHECK_RAISED(MPI_Compare_and_swap(&real, &real, values, MPI_FLOAT, rank, 0, window), MPI_ERR_TYPE);
    CHECK_RAISED(MPI_Win_attach(window, values, sizeof values), MPI_ERR_RMA_FLAVOR);
    CHECK_RAISED(MPI_Win_delete_attr(window, MPI_WIN_SIZE), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Put(values, 1, MPI_INT, MPI_PROC_NULL, -1, 1, MPI_INT, window), MPI_SUCCESS);
    MPI_Win_unlock_all(window);
}

static void test_errors(void)
{
    MPI_Errhandler handler, found;
    MPI_Win window;
    int memory[2] = {0};
    void *base;

    errors_return(true);
    CHECK_CLASS(MPI_Win_create(memory, -1, 1, MPI_INFO_NULL, WORLD, &window), MPI_ERR_SIZE);
    CHECK_CLASS(MPI_Win_create(memory, 8, 0, MPI_INFO_NULL, WORLD, &window), MPI_ERR_DISP);
    CHECK_CLASS(MPI_Win_allocate(rank == 0 ? INT64_MAX : 8, 1, MPI_INFO_NULL, WORLD, &base, &window), MPI_ERR_NO_MEM);
    if (!flavor_possible(SHARED))
        CHECK_CLASS(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, WORLD, &base, &window), MPI_ERR_RMA_SHARED);
    CHECK_CLASS(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    MPI_Win_create_c(memory, sizeof memory, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    errors_return(false);

    MPI_Win_get_errhandler(window, &found);
    CHECK(found == MPI_ERRORS_ARE_FATAL);
    MPI_Win_create_errhandler(note_error, &handler);
    MPI_Win_set_errhandler(window, handler);
    MPI_Errhandler_free(&handler);
    MPI_Win_call_errhandler(window, MPI_ERR_OTHER);
    CHECK(handled == MPI_ERR_OTHER && culprit == window);
    check_epoch_errors(window);
    check_argument_errors(window);
    MPI_Win_free(&window);
}

static void test_in_session(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Win window;
    int *memory, place, members;

    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "windows", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_rank(group, &place);
    MPI_Group_size(group, &members);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, comm, &memory, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&place, 1, MPI_INT, (place + 1) % members, 0, 1, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(*memory, (place + members - 1) % members);
    MPI_Win_free(&window);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

static void test_beyond_the_limit_on_files(void)
{
    enum { BYTES = 1 << 20 };
    struct rlimit usual;

    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){BYTES / 2, usual.rlim_max}) == 0);
    for (enum flavor flavor = ALLOCATE; flavor < FLAVORS && flavor_possible(flavor); flavor++) {
        struct window window = window_open(flavor, BYTES);

        MPI_Win_fence(0, window.handle);
        MPI_Put("x", 1, MPI_CHAR, next, window.starts[next] + BYTES - 1, 1, MPI_CHAR, window.handle);
        MPI_Win_fence(0, window.handle);
        CHECK_EQUAL(window.memory[BYTES - 1], 'x');
        window_close(&window);
    }
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
}

int main(void)
{
    static struct window forgotten;

    test_in_session();
    test_open(MPI_THREAD_SINGLE);
    next = (rank + 1) % size;
    for (enum flavor flavor = CREATE; flavor < FLAVORS && flavor_possible(flavor); flavor++) {
        test_attributes(flavor);
        test_range(flavor);
    }
    test_names_and_hints();
    test_query_of_private_memory();
    test_shared_layout();
    test_regions();
    test_errors();
    test_beyond_the_limit_on_files();
    /* A window that is never freed does not hold up the end. */
    forgotten = window_open(ALLOCATE, 8);
    CHECK(forgotten.memory);
    return MPI_Finalize();
}
