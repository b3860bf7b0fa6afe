/*
 * Files that fail, calls that are refused, and the handlers that hear of it.
 *
 * run: 1
 * run: 3
 * abis: all
 */
#include "files.h"

#include <signal.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { COUNT = 3000 };

static int ints[COUNT], heard;
static MPI_File heard_on;
static bool forgiving;

static void hear(MPI_File *file, int *code, ...)
{
    heard = class_of(*code);
    heard_on = *file;
    if (forgiving)
        *code = MPI_SUCCESS;
}

/* Every refusal must reach the handler of that file, while the communicators' stay fatal. */
#define REFUSED(file, call, class) \
    do { \
        heard = MPI_SUCCESS; \
        CHECK_CLASS(call, class); \
        CHECK_EQUAL(heard, class); \
        CHECK(heard_on == (file)); \
    } while (0)

static void open_refused(const char *name, int amode, int class)
{
    MPI_File file;

    REFUSED(MPI_FILE_NULL, MPI_File_open(WORLD, name, amode, MPI_INFO_NULL, &file), class);
    CHECK(file == MPI_FILE_NULL);
}

static void test_opening(void)
{
    MPI_File file = file_opened("there", SCRATCH);

    open_refused("missing", MPI_MODE_RDONLY, MPI_ERR_NO_SUCH_FILE);
    open_refused("missing/file", SCRATCH, MPI_ERR_NO_SUCH_FILE);
    open_refused(rank == size - 1 ? "missing" : "there", MPI_MODE_RDWR, MPI_ERR_NO_SUCH_FILE);
    open_refused("there", SCRATCH | MPI_MODE_EXCL, MPI_ERR_FILE_EXISTS);
    open_refused("there/file", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    open_refused(".", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    open_refused(rank ? "there" : "", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    open_refused("there", MPI_MODE_CREATE, MPI_ERR_AMODE);
    open_refused("there", MPI_MODE_RDONLY | MPI_MODE_RDWR, MPI_ERR_AMODE);
    open_refused("there", MPI_MODE_RDONLY | MPI_MODE_CREATE, MPI_ERR_AMODE);
    open_refused("there", MPI_MODE_RDWR | MPI_MODE_SEQUENTIAL, MPI_ERR_AMODE);
    if (size > 1)
        open_refused("there", rank ? MPI_MODE_RDONLY : MPI_MODE_RDWR, MPI_ERR_NOT_SAME);

    CHECK(rank || (mkfifo("pipe", 0600) == 0 && chmod("there", 0) == 0));
    open_refused("pipe", MPI_MODE_RDONLY, MPI_ERR_BAD_FILE);
    CHECK(rank || unlink("pipe") == 0);
    /* Root, who may open anything, becomes nobody for a moment. */
    setfsuid(65534);
    open_refused("there", MPI_MODE_RDONLY, MPI_ERR_ACCESS);
    setfsuid(getuid());
    prctl(PR_SET_DUMPABLE, 1);
    MPI_File_close(&file);

    REFUSED(MPI_FILE_NULL, MPI_File_delete("missing", MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE);
    REFUSED(MPI_FILE_NULL, MPI_File_sync(file), MPI_ERR_FILE);
    REFUSED(MPI_FILE_NULL, MPI_File_close(&file), MPI_ERR_FILE);
    REFUSED(MPI_FILE_NULL, MPI_Register_datarep("native", NULL, NULL, NULL, NULL), MPI_ERR_DUP_DATAREP);

    forgiving = true;
    CHECK(MPI_File_delete("missing", MPI_INFO_NULL) == MPI_SUCCESS && heard == MPI_ERR_NO_SUCH_FILE);
    forgiving = false;
}

static void view_refused(MPI_File file, int first, int second)
{
    MPI_Datatype type;

    MPI_Type_indexed(2, (int[]){2, 1}, (int[]){first, rank ? first + 2 : second}, MPI_INT, &type);
    MPI_Type_commit(&type);
    REFUSED(file, MPI_File_set_view(file, 0, MPI_INT, type, "native", MPI_INFO_NULL), MPI_ERR_IO);
    MPI_Type_free(&type);
}

static void test_arguments(void)
{
    MPI_File file = file_opened("arguments", SCRATCH), other = file_opened("arguments", MPI_MODE_RDONLY);
    MPI_Offset position;
    MPI_Request request;
    MPI_Status status;

    REFUSED(other, MPI_File_write_all(other, ints, 1, MPI_INT, &status), MPI_ERR_READ_ONLY);
    REFUSED(other, MPI_File_set_size(other, 0), MPI_ERR_READ_ONLY);
    MPI_File_close(&other);
    other = file_opened("arguments", MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL);
    REFUSED(other, MPI_File_iread_shared(other, ints, 1, MPI_INT, &request), MPI_ERR_ACCESS);
    REFUSED(other, MPI_File_write(other, ints, 1, MPI_INT, &status), MPI_ERR_UNSUPPORTED_OPERATION);
    MPI_File_close(&other);

    view_cyclic(file, size);
    view_refused(file, -2, 2);
    view_refused(file, 4, 0);
    view_refused(file, 0, 1);
    REFUSED(file, MPI_File_set_view(file, 0, MPI_INT, MPI_SHORT, "native", MPI_INFO_NULL), MPI_ERR_TYPE);
    REFUSED(file, MPI_File_set_view(file, -9, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_ERR_ARG);
    REFUSED(file, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "xdr", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_File_get_byte_offset(file, 1, &position);
    CHECK_EQUAL(position, (size + rank) * sizeof(int));

    REFUSED(file, MPI_File_write(file, ints, 3, MPI_BYTE, &status), MPI_ERR_TYPE);
    REFUSED(file, MPI_File_write_at(file, -1, ints, 1, MPI_INT, &status), MPI_ERR_ARG);
    REFUSED(file, MPI_File_read_at(file, INT64_MAX / 2, ints, 1, MPI_INT, &status), MPI_ERR_ARG);
    REFUSED(file, MPI_File_seek(file, -1, MPI_SEEK_CUR), MPI_ERR_ARG);
    REFUSED(file, MPI_File_seek(file, 0, -5), MPI_ERR_ARG);
    REFUSED(file, MPI_File_seek_shared(file, -1, MPI_SEEK_END), MPI_ERR_ARG);
    REFUSED(file, MPI_File_set_size(file, rank - 1), MPI_ERR_ARG);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, 0);

    /* One rank's mistake holds up no other. */
    CHECK_CLASS(MPI_File_write_all(file, ints, rank ? COUNT : -1, MPI_INT, &status),
                rank ? MPI_SUCCESS : MPI_ERR_COUNT);
    CHECK_CLASS(MPI_File_iwrite_all(file, rank ? ints : NULL, COUNT, MPI_INT, &request),
                rank ? MPI_SUCCESS : MPI_ERR_BUFFER);
    MPI_Wait(&request, &status);
    CHECK_EQUAL(counted(&status, MPI_INT), rank ? COUNT : 0);

    REFUSED(file, MPI_File_read_all_end(file, ints, &status), MPI_ERR_IO);
    MPI_File_write_all_begin(file, ints, 1, MPI_INT);
    REFUSED(file, MPI_File_write_all_begin(file, ints, 1, MPI_INT), MPI_ERR_IO);
    REFUSED(file, MPI_File_write_at_all_end(file, ints, &status), MPI_ERR_IO);
    CHECK_CLASS(MPI_File_write_all_end(file, ints, &status), MPI_SUCCESS);

    CHECK_CLASS(MPI_File_call_errhandler(file, MPI_ERR_QUOTA), MPI_SUCCESS);
    CHECK(heard == MPI_ERR_QUOTA && heard_on == file);
    MPI_File_close(&file);
}

/* The file takes `room` ints. Each rank's count is that of its own among them, in every kind of call. */
static void writes_fall_short(MPI_File file, int room, int class)
{
    int fitting = (room + size - 1 - rank) / size;
    MPI_Request request;
    MPI_Status status;

    view_cyclic(file, size);
    file_hint(file, "cb_buffer_size", 1000);
    REFUSED(file, MPI_File_write_at(file, 0, ints, COUNT, MPI_INT, &status), class);
    CHECK_EQUAL(counted(&status, MPI_INT), fitting);
    REFUSED(file, MPI_File_write_at_all(file, 0, ints, COUNT, MPI_INT, &status), class);
    CHECK_EQUAL(counted(&status, MPI_INT), fitting);
    MPI_File_iwrite_at_all(file, 0, ints, COUNT, MPI_INT, &request);
    REFUSED(file, MPI_Wait(&request, &status), class);
    CHECK_EQUAL(counted(&status, MPI_INT), fitting);
    MPI_File_iwrite_at(file, 0, ints, COUNT, MPI_INT, &request);
    CHECK_CLASS(MPI_Waitall(1, &request, &status), MPI_ERR_IN_STATUS);
    CHECK_CLASS(status.MPI_ERROR, class);
}

static void test_no_room(void)
{
    MPI_File file = file_opened("/dev/full", MPI_MODE_WRONLY);
    struct rlimit usual;

    writes_fall_short(file, 0, MPI_ERR_NO_SPACE);
    MPI_File_close(&file);

    file = file_opened("limited", SCRATCH);
    CHECK(getrlimit(RLIMIT_FSIZE, &usual) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1141 * sizeof(int), usual.rlim_max}) == 0);
    writes_fall_short(file, 1141, MPI_ERR_QUOTA);
    REFUSED(file, MPI_File_preallocate(file, 1 << 20), MPI_ERR_QUOTA);
    REFUSED(file, MPI_File_set_size(file, 1 << 20), MPI_ERR_QUOTA);
    CHECK_CLASS(MPI_File_set_size(file, 1141 * sizeof(int)), MPI_SUCCESS);
    CHECK(signal(SIGXFSZ, SIG_DFL) == SIG_DFL);
    CHECK(setrlimit(RLIMIT_FSIZE, &usual) == 0);
    MPI_File_close(&file);
}

static void test_bad_buffer(void)
{
    MPI_File file = file_opened("faulty", SCRATCH);
    void *page = mmap(NULL, sizeof ints, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    MPI_File_write(file, page, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    REFUSED(file, MPI_File_read_at(file, 0, page, COUNT, MPI_INT, MPI_STATUS_IGNORE), MPI_ERR_BUFFER);
    munmap(page, sizeof ints);
    MPI_File_close(&file);
}

int main(void)
{
    MPI_Errhandler handler;

    test_open(MPI_THREAD_SINGLE);
    MPI_File_get_errhandler(MPI_FILE_NULL, &handler);
    CHECK(handler == MPI_ERRORS_RETURN);
    folder_enter();
    MPI_File_create_errhandler(hear, &handler);
    MPI_File_set_errhandler(MPI_FILE_NULL, handler);
    MPI_Errhandler_free(&handler);
    test_opening();
    test_arguments();
    test_no_room();
    test_bad_buffer();
    folder_leave();
    MPI_Finalize();
}
