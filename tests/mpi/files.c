/*
 * Each call on files, when all goes well.
 *
 * run: 1
 * run: 3
 * abis: all
 */
#include "files.h"

#include <sys/stat.h>

enum { COUNT = 50 };

/* One pair of calls, which writes `out` through the view and reads it back from the start. */
#define ROUND_TRIP(write, read) \
    do { \
        prepare(file, out, in); \
        write; \
        CHECK_EQUAL(counted(&status, MPI_INT), COUNT); \
        MPI_File_get_position(file, &position); \
        CHECK_EQUAL(position, strstr(#write, "_at") ? 0 : COUNT); \
        MPI_File_seek(file, -position, MPI_SEEK_CUR); \
        status = (MPI_Status){0}; \
        read; \
        CHECK_EQUAL(counted(&status, MPI_INT), COUNT); \
        CHECK(memcmp(in, out, sizeof in) == 0); \
    } while (0)

#define OUT out, COUNT, MPI_INT
#define IN in, COUNT, MPI_INT
#define WAITED(call) (call, MPI_Wait(&request, &status))

static void prepare(MPI_File file, int out[COUNT], int in[COUNT])
{
    static int serial;

    for (int i = 0; i < COUNT; i++) {
        out[i] = ++serial * size + rank;
        in[i] = 0;
    }
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
}

#define OWN_POINTERS(c) \
    ROUND_TRIP(MPI_File_write##c(file, OUT, &status), MPI_File_read##c(file, IN, &status)); \
    ROUND_TRIP(MPI_File_write_all##c(file, OUT, &status), MPI_File_read_all##c(file, IN, &status)); \
    ROUND_TRIP(MPI_File_write_at##c(file, 7, OUT, &status), MPI_File_read_at##c(file, 7, IN, &status)); \
    ROUND_TRIP(MPI_File_write_at_all##c(file, 3, OUT, &status), MPI_File_read_at_all##c(file, 3, IN, &status)); \
    ROUND_TRIP(WAITED(MPI_File_iwrite##c(file, OUT, &request)), WAITED(MPI_File_iread##c(file, IN, &request))); \
    ROUND_TRIP(WAITED(MPI_File_iwrite_all##c(file, OUT, &request)), \
               WAITED(MPI_File_iread_all##c(file, IN, &request))); \
    ROUND_TRIP(WAITED(MPI_File_iwrite_at##c(file, 9, OUT, &request)), \
               WAITED(MPI_File_iread_at##c(file, 9, IN, &request))); \
    ROUND_TRIP(WAITED(MPI_File_iwrite_at_all##c(file, 1, OUT, &request)), \
               WAITED(MPI_File_iread_at_all##c(file, 1, IN, &request))); \
    ROUND_TRIP((MPI_File_write_all_begin##c(file, OUT), MPI_File_write_all_end(file, out, &status)), \
               (MPI_File_read_all_begin##c(file, IN), MPI_File_read_all_end(file, in, &status))); \
    ROUND_TRIP((MPI_File_write_at_all_begin##c(file, 5, OUT), MPI_File_write_at_all_end(file, out, &status)), \
               (MPI_File_read_at_all_begin##c(file, 5, IN), MPI_File_read_at_all_end(file, in, &status)))

static void test_own_pointers(void)
{
    MPI_File file = file_opened("own", SCRATCH);
    int out[COUNT], in[COUNT];
    MPI_Offset position;
    MPI_Request request;
    MPI_Status status;

    view_cyclic(file, size);
    OWN_POINTERS();
    OWN_POINTERS(_c);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
}

/* Every rank's block is read whole by one rank; by its writer, if the calls are `ordered`. */
static void check_shared(MPI_File file, const int out[COUNT], const int in[COUNT], bool ordered)
{
    int writers = 1 << in[0] % size;
    MPI_Offset position;

    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(in[i], out[i] - rank + (ordered ? rank : in[0] % size));
    MPI_Allreduce(MPI_IN_PLACE, &writers, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(writers, (1 << size) - 1);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, COUNT * size);
}

#define SHARED_TRIP(ordered, write, read) \
    do { \
        prepare(file, out, in); \
        write; \
        MPI_File_seek_shared(file, -(MPI_Offset)COUNT *size, (ordered) ? MPI_SEEK_CUR : MPI_SEEK_END); \
        read; \
        CHECK_EQUAL(counted(&status, MPI_INT), COUNT); \
        check_shared(file, out, in, ordered); \
    } while (0)

#define SHARED_POINTER(c) \
    SHARED_TRIP(false, MPI_File_write_shared##c(file, OUT, &status), MPI_File_read_shared##c(file, IN, &status)); \
    SHARED_TRIP(false, WAITED(MPI_File_iwrite_shared##c(file, OUT, &request)), \
                WAITED(MPI_File_iread_shared##c(file, IN, &request))); \
    SHARED_TRIP(true, MPI_File_write_ordered##c(file, OUT, &status), MPI_File_read_ordered##c(file, IN, &status)); \
    SHARED_TRIP(true, (MPI_File_write_ordered_begin##c(file, OUT), MPI_File_write_ordered_end(file, out, &status)), \
                (MPI_File_read_ordered_begin##c(file, IN), MPI_File_read_ordered_end(file, in, &status)))

static void test_shared_pointer(void)
{
    MPI_File file = file_opened("shared", SCRATCH);
    int out[COUNT], in[COUNT];
    MPI_Request request;
    MPI_Status status;

    MPI_File_set_view(file, 3, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    SHARED_POINTER();
    SHARED_POINTER(_c);
    MPI_File_close(&file);
}

static void test_sequential(void)
{
    MPI_File file = file_opened("log", MPI_MODE_WRONLY | MPI_MODE_CREATE | MPI_MODE_EXCL);
    MPI_Offset position;

    MPI_File_write_ordered(file, "head", rank ? 0 : 4, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    file = file_opened("log", MPI_MODE_RDONLY | MPI_MODE_APPEND);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, 4);
    MPI_File_close(&file);

    file = file_opened("log", MPI_MODE_WRONLY | MPI_MODE_APPEND | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_write_ordered(file, ":", rank ? 0 : 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL);
    MPI_File_write_ordered(file, &"012"[rank], 1, MPI_CHAR, MPI_STATUS_IGNORE);
    file_holds("log", "head:012", 5 + size);
    /* The name still means the file that was opened. */
    CHECK(chdir("/") == 0);
    MPI_File_close(&file);
    CHECK(chdir(folder) == 0 && access("log", F_OK) < 0);
}

static bool hint_is(MPI_File file, const char *key, const char *wanted)
{
    char value[64];
    int length = sizeof value, found;
    MPI_Info info;

    MPI_File_get_info(file, &info);
    MPI_Info_get_string(info, key, &length, value, &found);
    MPI_Info_free(&info);
    return wanted ? found && !strcmp(value, wanted) : !found;
}

static void test_properties(void)
{
    MPI_Offset bytes;
    MPI_Group group;
    MPI_File file;
    MPI_Info info;
    struct stat facts;
    int number;

    MPI_Info_create(&info);
    MPI_Info_set(info, "file_perm", "0600");
    MPI_Info_set(info, "cb_buffer_size", rank ? "1000" : "4096");
    MPI_Info_set(info, "cb_nodes", "64");
    MPI_Info_set(info, "collective_buffering", " false ");
    MPI_Info_set(info, "striping_factor", "4");
    MPI_File_open(WORLD, "ufs:a:b", SCRATCH | MPI_MODE_UNIQUE_OPEN, info, &file);
    CHECK(stat("a:b", &facts) == 0 && (facts.st_mode & 0777) == 0600);
    MPI_Info_set(info, "cb_buffer_size", "plenty");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    CHECK(hint_is(file, "filename", "ufs:a:b") && hint_is(file, "cb_buffer_size", "4096"));
    CHECK(hint_is(file, "cb_nodes", size == 1 ? "1" : "3") && hint_is(file, "collective_buffering", "false"));
    CHECK(hint_is(file, "striping_factor", NULL));

    MPI_File_get_amode(file, &number);
    CHECK_EQUAL(number, SCRATCH | MPI_MODE_UNIQUE_OPEN);
    MPI_File_get_group(file, &group);
    MPI_Group_rank(group, &number);
    CHECK_EQUAL(number, rank);
    MPI_Group_free(&group);
    MPI_File_get_atomicity(file, &number);
    CHECK(!number);
    MPI_File_set_atomicity(file, 1 + rank);
    MPI_File_get_atomicity(file, &number);
    CHECK(number);
    CHECK(MPI_File_fromint(MPI_File_toint(file)) == file && MPI_File_f2c(MPI_File_c2f(file)) == file);
    CHECK(MPI_File_fromint(MPI_File_toint(MPI_FILE_NULL)) == MPI_FILE_NULL);

    MPI_File_preallocate(file, 100);
    MPI_File_preallocate(file, 0);
    MPI_File_get_size(file, &bytes);
    CHECK_EQUAL(bytes, 100);
    MPI_File_set_size(file, 10);
    MPI_File_sync(file);
    MPI_File_get_size(file, &bytes);
    CHECK_EQUAL(bytes, 10);
    MPI_File_close(&file);
}

/* A view of 2^57 bytes costs nothing to set or to enter, and outlives the handle of its type. */
static void test_vast_view(void)
{
    MPI_File file = file_opened("NFS:vast", SCRATCH);
    MPI_Datatype row, plane, etype;
    MPI_Offset offset;
    MPI_Count bytes;
    char datarep[MPI_MAX_DATAREP_STRING];
    int in[4] = {0};

    MPI_Type_vector(1 << 26, 1, 3, MPI_INT, &row);
    MPI_Type_create_hvector(1 << 26, 1, (MPI_Aint)1 << 31, row, &plane);
    MPI_Type_commit(&plane);
    MPI_File_set_view(file, 4 * (MPI_Offset)rank, MPI_INT, plane, "native", MPI_INFO_NULL);
    MPI_Type_free(&row);
    MPI_Type_free(&plane);
    MPI_File_get_byte_offset(file, ((MPI_Offset)1 << 51) + 2, &offset);
    CHECK_EQUAL(offset, ((MPI_Offset)1 << 56) + 24 + 4 * (MPI_Offset)rank);
    MPI_File_write_at_all(file, (3 << 26) - 2, (int[]){rank, 1, 2, 3}, 4, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, (3 << 26) - 2, in, 4, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(in[0] == rank && in[3] == 3);

    MPI_File_get_view(file, &offset, &etype, &plane, datarep);
    MPI_Type_size_c(plane, &bytes);
    CHECK(offset == 4 * (MPI_Offset)rank && etype == MPI_INT && bytes == (MPI_Count)4 << 52);
    CHECK(!strcmp(datarep, "native"));
    MPI_Type_free(&plane);
    MPI_File_close(&file);
}

/* Ranks that write the same bytes give as many as the holes would hold; and a reader's own view may overlap. */
static void test_overlap(void)
{
    MPI_File file = file_opened("overlap", MPI_MODE_WRONLY | MPI_MODE_CREATE);
    MPI_Datatype type;
    char in[7] = "";

    MPI_File_write_all(file, "........", 8, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_Type_vector(3, 1, 3, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_CHAR, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    MPI_File_write_all(file, "abc", 3, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    file_holds("overlap", "a..b..c.", 8);

    file = file_opened("overlap", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    MPI_Type_indexed(2, (int[]){4, 2}, (int[]){0, 3}, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    MPI_File_set_view(file, 0, MPI_CHAR, type, "native", MPI_INFO_NULL);
    MPI_Type_free(&type);
    MPI_File_read_all(file, in, 6, MPI_CHAR, MPI_STATUS_IGNORE);
    CHECK(!strcmp(in, "a..bb."));
    MPI_File_close(&file);
}

static void test_external32(void)
{
    struct {
        double value;
        int index;
    } pairs[2] = {{1, 2}, {-2, 258}};
    MPI_File file = file_opened("external", SCRATCH);
    MPI_Status status;
    MPI_Count wide;
    MPI_Aint extent;
    MPI_Datatype marked;

    MPI_File_set_view(file, 0, MPI_DOUBLE_INT, MPI_DOUBLE_INT, "external32", MPI_INFO_NULL);
    MPI_File_get_type_extent(file, MPI_DOUBLE_INT, &extent);
    MPI_File_get_type_extent_c(file, MPI_LONG, &wide);
    CHECK(extent == 12 && wide == 4);
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 20}, (MPI_Datatype[]){MPI_LONG, MPI_UB}, &marked);
    MPI_File_get_type_extent(file, marked, &extent);
    CHECK_EQUAL(extent, 20);
    MPI_Type_free(&marked);
    MPI_File_write_all(file, pairs, 2, MPI_DOUBLE_INT, &status);
    CHECK_EQUAL(counted(&status, MPI_DOUBLE_INT), 2);
    file_holds("external", "\x3f\xf0\0\0\0\0\0\0\0\0\0\2\xc0\0\0\0\0\0\0\0\0\0\1\2", 24);

    /* The file now ends inside the last index. */
    MPI_File_set_size(file, 22);
    memset(pairs, 0, sizeof pairs);
    MPI_File_read_at(file, 0, pairs, 2, MPI_DOUBLE_INT, &status);
    MPI_Get_elements_c(&status, MPI_DOUBLE_INT, &wide);
    CHECK(wide == 3 && pairs[0].index == 2 && pairs[1].value == -2 && pairs[1].index == 0);
    MPI_File_close(&file);
}

/* A representation that keeps an int as one decimal digit. */
static int digit_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    CHECK(state == folder);
    *extent = 1;
    return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int digits_read_c(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset first, void *state)
{
    int bytes;

    MPI_Type_size(type, &bytes);
    CHECK(state == folder && own_thread_id() == getpid() && bytes == 2 * sizeof(int));
    for (int i = 0; i < count; i++)
        ((int *)user)[first + i] = ((char *)stored)[i] - '0';
    return MPI_SUCCESS;
}

static int digits_write_c(void *user, MPI_Datatype type, MPI_Count count, void *stored, MPI_Offset first, void *state)
{
    CHECK(state == folder && type != MPI_DATATYPE_NULL);
    for (int i = 0; i < count; i++) {
        if (((int *)user)[first + i] > 9)
            return MPI_ERR_ARG;
        ((char *)stored)[i] = (char)('0' + ((int *)user)[first + i]);
    }
    return MPI_SUCCESS;
}

static int digits_read(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state)
{
    return digits_read_c(user, type, count, stored, first, state);
}

static int digits_write(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset first, void *state)
{
    return digits_write_c(user, type, count, stored, first, state);
}

static void test_user_datarep(const char *name)
{
    MPI_File file = file_opened("digits", SCRATCH);
    MPI_Datatype spaced, two;
    MPI_Request request;
    MPI_Status status;
    MPI_Aint extent;
    int in[4] = {0};

    MPI_Type_vector(2, 1, size, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_Type_contiguous(2, MPI_INT, &two);
    MPI_Type_commit(&two);
    MPI_File_set_view(file, rank, MPI_INT, spaced, name, MPI_INFO_NULL);
    MPI_File_write_all(file, (int[]){rank, 7}, 1, two, &status);
    CHECK_EQUAL(counted(&status, MPI_INT), 2);
    file_holds("digits", size == 1 ? "07" : "012777", 2 * (size_t)size);
    MPI_File_iread_at_all(file, 0, in, 1, two, &request);
    MPI_Type_free(&two);
    MPI_Type_free(&spaced);
    MPI_Wait(&request, &status);
    CHECK(counted(&status, MPI_INT) == 2 && in[0] == rank && in[1] == 7);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_File_write_at_all(file, 0, (int[]){rank ? 1 : 10}, 1, MPI_INT, &status),
                rank ? MPI_SUCCESS : MPI_ERR_CONVERSION);
    CHECK_CLASS(MPI_File_get_type_extent(file, MPI_FLOAT, &extent), MPI_ERR_CONVERSION);
    MPI_File_close(&file);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    folder_enter();
    test_own_pointers();
    test_shared_pointer();
    test_sequential();
    test_properties();
    test_vast_view();
    test_overlap();
    test_external32();
    MPI_Register_datarep("digits", digits_read, digits_write, digit_extent, folder);
    MPI_Register_datarep_c("large digits", digits_read_c, digits_write_c, digit_extent, folder);
    test_user_datarep("digits");
    test_user_datarep("large digits");
    folder_leave();
    MPI_Finalize();
}
