/* Attributes of communicators and datatypes. A value points to a letter, which its delete callback adds to a log.
 * run: 1
 * run: 3
 * abis: all */
#include "members.h"

#include <limits.h>

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

static char letters[] = "abcdefgh", deleted[16];
static int copy_code = MPI_SUCCESS, delete_code = MPI_SUCCESS;

static char *letter(char name)
{
    return strchr(letters, name);
}

static void expect_deleted(const char *wanted)
{
    CHECK(strcmp(deleted, wanted) == 0);
    deleted[0] = '\0';
}

/* The letter under that key, or 0. */
static int letter_on(MPI_Comm comm, int keyval)
{
    char *value;
    int found;

    MPI_Comm_get_attr(comm, keyval, &value, &found);
    return found ? *value : 0;
}

/* Gives the next letter, except that it withholds 'c'. */
static int copy_next(MPI_Comm comm, int keyval, void *state, void *value, void *copy, int *granted)
{
    CHECK(state == letters);
    CHECK_EQUAL(letter_on(comm, keyval), *(char *)value);
    *(char **)copy = (char *)value + 1;
    *granted = *(char *)value != 'c';
    return copy_code;
}

static int delete_logged(MPI_Comm comm, int keyval, void *value, void *state)
{
    CHECK(state == letters);
    CHECK_EQUAL(letter_on(comm, keyval), *(char *)value);
    strncat(deleted, value, 1);
    return delete_code;
}

static int key_set(MPI_Comm comm, MPI_Comm_copy_attr_function *copy, char name)
{
    int keyval;

    MPI_Comm_create_keyval(copy, delete_logged, &keyval, letters);
    MPI_Comm_set_attr(comm, keyval, letter(name));
    return keyval;
}

static MPI_Comm world_dup(void)
{
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    return comm;
}

static void copying_and_deleting(void)
{
    MPI_Comm comm = world_dup(), made;
    MPI_Request request;
    int next = key_set(comm, copy_next, 'a'), withheld = key_set(comm, copy_next, 'c');
    int same = key_set(comm, MPI_COMM_DUP_FN, 'e'), never = key_set(comm, MPI_COMM_NULL_COPY_FN, 'f');

    MPI_Comm_dup(comm, &made);
    CHECK_EQUAL(letter_on(made, next), 'b');
    CHECK_EQUAL(letter_on(made, withheld), 0);
    CHECK_EQUAL(letter_on(made, same), 'e');
    CHECK_EQUAL(letter_on(made, never), 0);
    MPI_Comm_free(&made);
    expect_deleted("eb");
    MPI_Comm_split(comm, 0, 0, &made);
    MPI_Comm_free(&made);
    expect_deleted("");

    /* A nonblocking duplicate has the attributes of the moment when it was started. */
    MPI_Comm_idup(comm, &made, &request);
    MPI_Comm_set_attr(comm, next, letter('g'));
    MPI_Comm_delete_attr(comm, same);
    MPI_Comm_delete_attr(comm, same);
    expect_deleted("ae");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&made);
    expect_deleted("eb");
    MPI_Comm_free(&comm);
    expect_deleted("gfc");
}

static void a_freed_key_serves_its_attributes(void)
{
    MPI_Comm comm = world_dup(), made;
    int keyval = key_set(comm, copy_next, 'a'), kept = keyval;

    MPI_Comm_free_keyval(&keyval);
    CHECK_EQUAL(keyval, MPI_KEYVAL_INVALID);
    CHECK(key_set(comm, MPI_COMM_NULL_COPY_FN, 'h') != kept);
    MPI_Comm_dup(comm, &made);
    MPI_Comm_delete_attr(comm, kept);
    MPI_Comm_free(&comm);
    errors_return(true);
    CHECK_CLASS(MPI_Comm_free_keyval(&(int){kept}), MPI_SUCCESS);
    MPI_Comm_free(&made);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, kept, NULL), MPI_ERR_KEYVAL);
    errors_return(false);
    expect_deleted("ahb");
}

/* The state is two keys. It deletes the first's attribute, sets the second's, and does away with its own. */
static int delete_meddling(MPI_Comm comm, int keyval, void *value, void *state)
{
    const int *others = state;

    strncat(deleted, value, 1);
    MPI_Barrier(comm);
    MPI_Comm_delete_attr(comm, others[0]);
    MPI_Comm_delete_attr(comm, keyval);
    MPI_Comm_set_attr(comm, others[1], letter('h'));
    return MPI_Comm_free_keyval(&keyval);
}

/* It deletes the attribute that would be copied next. */
static int copy_meddling(MPI_Comm comm, int keyval, void *state, void *value, void *copy, int *granted)
{
    (void)keyval;
    *(void **)copy = value;
    *granted = true;
    return MPI_Comm_delete_attr(comm, *(int *)state);
}

static void callbacks_that_change_the_attributes(void)
{
    MPI_Comm comm = world_dup(), made;
    int others[2], meddler;

    MPI_Comm_create_keyval(copy_meddling, MPI_COMM_NULL_DELETE_FN, &meddler, others);
    MPI_Comm_set_attr(comm, meddler, letter('g'));
    others[0] = key_set(comm, MPI_COMM_DUP_FN, 'a');
    others[1] = key_set(comm, MPI_COMM_DUP_FN, 'b');
    MPI_Comm_dup(comm, &made);
    CHECK_EQUAL(letter_on(made, meddler), 'g');
    MPI_Comm_free(&made);
    expect_deleted("ab");

    MPI_Comm_set_attr(comm, others[0], letter('c'));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_meddling, &meddler, others);
    MPI_Comm_set_attr(comm, meddler, letter('d'));
    MPI_Comm_free(&comm);
    expect_deleted("dcbh");
}

static void callbacks_that_fail(void)
{
    MPI_Comm comm = world_dup(), made;
    MPI_Request request;
    int keyval, class, code;

    MPI_Add_error_class(&class);
    MPI_Add_error_code(class, &code);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    key_set(comm, MPI_COMM_DUP_FN, 'e');
    keyval = key_set(comm, copy_next, 'a');

    /* One rank's failure must not hold up the others, nor leak what it had copied. */
    copy_code = rank ? MPI_SUCCESS : code;
    CHECK_EQUAL(MPI_Comm_dup(comm, &made), copy_code);
    CHECK_EQUAL(made == MPI_COMM_NULL, rank == 0);
    if (rank)
        MPI_Comm_free(&made);
    CHECK_EQUAL(MPI_Comm_idup(comm, &made, &request), copy_code);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (rank)
        MPI_Comm_free(&made);
    expect_deleted(rank ? "bebe" : "ee");
    copy_code = MPI_SUCCESS;

    delete_code = MPI_ERR_QUOTA;
    CHECK_EQUAL(MPI_Comm_delete_attr(comm, keyval), MPI_ERR_QUOTA);
    CHECK_EQUAL(MPI_Comm_set_attr(comm, keyval, letter('b')), MPI_ERR_QUOTA);
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_ERR_QUOTA);
    delete_code = MPI_SUCCESS;
    CHECK_EQUAL(MPI_Comm_free(&comm), MPI_SUCCESS);
    expect_deleted("aaaae");
}

static int type_copy_next(MPI_Datatype type, int keyval, void *state, void *value, void *copy, int *granted)
{
    (void)state;
    MPI_Type_get_attr(type, keyval, copy, granted);
    CHECK(*(void **)copy == value);
    ++*(char **)copy;
    return MPI_SUCCESS;
}

static int type_delete_logged(MPI_Datatype type, int keyval, void *value, void *state)
{
    int bytes;

    (void)keyval, (void)state;
    MPI_Type_size(type, &bytes);
    CHECK_EQUAL(bytes, sizeof(int));
    strncat(deleted, value, 1);
    return MPI_SUCCESS;
}

static void on_datatypes(void)
{
    MPI_Datatype first, second;
    int next, same, found;
    char *value;

    MPI_Type_create_keyval(type_copy_next, type_delete_logged, &next, NULL);
    MPI_Type_create_keyval(MPI_TYPE_DUP_FN, type_delete_logged, &same, NULL);
    MPI_Type_set_attr(MPI_INT, next, letter('a'));
    MPI_Type_dup(MPI_INT, &first);
    MPI_Type_set_attr(first, same, letter('h'));
    MPI_Type_dup(first, &second);
    MPI_Type_free(&first);
    MPI_Type_free(&second);
    MPI_Type_delete_attr(MPI_INT, next);
    expect_deleted("hbhca");
    MPI_Type_get_attr(MPI_INT, next, &value, &found);
    CHECK(!found);

    errors_return(true);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, next, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &found), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Type_set_attr(MPI_DATATYPE_NULL, next, NULL), MPI_ERR_TYPE);
    errors_return(false);
    MPI_Type_free_keyval(&next);
    MPI_Type_free_keyval(&same);
}

static void under_the_old_names(void)
{
    MPI_Comm comm;
    int keyval, found;
    char *value;

    MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, &keyval, NULL);
    MPI_Attr_put(WORLD, keyval, letters);
    comm = world_dup();
    MPI_Attr_delete(WORLD, keyval);
    MPI_Attr_get(comm, keyval, &value, &found);
    CHECK(found && value == letters);
    CHECK_EQUAL(letter_on(WORLD, keyval), 0);
    MPI_Keyval_free(&keyval);
    MPI_Comm_free(&comm);
}

static int number_on(MPI_Comm comm, int keyval)
{
    int *value, found;

    MPI_Comm_get_attr(comm, keyval, &value, &found);
    CHECK(found);
    return *value;
}

static void predefined(void)
{
    MPI_Comm comm = world_dup();
    int class, keyval = MPI_TAG_UB, *value, found;

    CHECK_EQUAL(number_on(WORLD, MPI_TAG_UB), fabric_matches() ? (1 << 23) - 1 : INT_MAX);
    CHECK_EQUAL(number_on(comm, MPI_TAG_UB), fabric_matches() ? (1 << 23) - 1 : INT_MAX);
    CHECK_EQUAL(number_on(WORLD, MPI_HOST), MPI_PROC_NULL);
    CHECK_EQUAL(number_on(WORLD, MPI_IO), MPI_ANY_SOURCE);
    CHECK_EQUAL(number_on(WORLD, MPI_WTIME_IS_GLOBAL), those_on_this_node(members_from(0, size, 1)).size == size);
    CHECK_EQUAL(number_on(WORLD, MPI_APPNUM), 0);
    MPI_Comm_get_attr(WORLD, MPI_UNIVERSE_SIZE, &value, &found);
    CHECK(!found || *value >= size);
    CHECK(number_on(WORLD, MPI_LASTUSEDCODE) >= MPI_ERR_LASTCODE);
    MPI_Add_error_class(&class);
    CHECK(number_on(WORLD, MPI_LASTUSEDCODE) >= class);
    MPI_Comm_free(&comm);

    errors_return(true);
    CHECK_CLASS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_delete_attr(WORLD, MPI_TAG_UB), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_free_keyval(&keyval), MPI_ERR_KEYVAL);
    CHECK_CLASS(MPI_Comm_get_attr(WORLD, MPI_KEYVAL_INVALID, &value, &found), MPI_ERR_KEYVAL);
    errors_return(false);
}

/* All of MPI must still work in here. */
static int delete_at_finalize(MPI_Comm comm, int keyval, void *value, void *state)
{
    MPI_Comm made = world_dup();
    int finalized;

    MPI_Finalized(&finalized);
    CHECK(!finalized);
    MPI_Barrier(made);
    MPI_Comm_free(&made);
    return delete_logged(comm, keyval, value, state);
}

int main(void)
{
    int keyval;

    test_open(MPI_THREAD_SINGLE);
    copying_and_deleting();
    a_freed_key_serves_its_attributes();
    callbacks_that_change_the_attributes();
    callbacks_that_fail();
    on_datatypes();
    under_the_old_names();
    predefined();

    key_set(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'c');
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delete_at_finalize, &keyval, letters);
    MPI_Comm_set_attr(MPI_COMM_SELF, keyval, letter('b'));
    key_set(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, 'a');
    key_set(WORLD, MPI_COMM_NULL_COPY_FN, 'd');
    MPI_Finalize();
    expect_deleted("abcd");
    return 0;
}
