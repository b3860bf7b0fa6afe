/*
 * Closing flushes a file that was changed and will be kept. And preallocating where the kernel cannot.
 *
 * run: 2
 */
#include "files.h"

#include <errno.h>

#define EXPORTED __attribute__((visibility("default")))
#define KEPT (MPI_MODE_RDWR | MPI_MODE_CREATE)

static int flushes, flush_failure;

EXPORTED int fdatasync(int descriptor)
{
    (void)descriptor;
    flushes++;
    errno = flush_failure;
    return flush_failure ? -1 : 0;
}

EXPORTED int fallocate(int descriptor, int mode, off_t offset, off_t length)
{
    (void)descriptor, (void)mode, (void)offset, (void)length;
    errno = EOPNOTSUPP;
    return -1;
}

static MPI_File written(int amode)
{
    MPI_File file = file_opened("data", amode);

    MPI_File_write_at(file, rank, &"ab"[rank], 1, MPI_CHAR, MPI_STATUS_IGNORE);
    return file;
}

static int flushes_of_closing(MPI_File file)
{
    flushes = 0;
    MPI_File_close(&file);
    return flushes;
}

static void test_what_is_flushed(void)
{
    MPI_File file = written(KEPT);
    MPI_Info info;

    MPI_File_sync(file);
    CHECK_EQUAL(flushes_of_closing(file), 0);
    CHECK_EQUAL(flushes_of_closing(written(KEPT)), 1);
    CHECK_EQUAL(flushes_of_closing(file_opened("data", KEPT)), 0);
    CHECK_EQUAL(flushes_of_closing(written(SCRATCH)), 0);

    file = file_opened("data", KEPT);
    MPI_File_set_size(file, 1);
    CHECK_EQUAL(flushes_of_closing(file), rank == 0);

    file = written(KEPT);
    MPI_Info_create(&info);
    MPI_Info_set(info, "sync_on_close", "false");
    MPI_File_set_info(file, info);
    MPI_Info_free(&info);
    CHECK_EQUAL(flushes_of_closing(file), 0);

    file = written(KEPT);
    CHECK(rank || unlink("data") == 0);
    MPI_Barrier(WORLD);
    CHECK_EQUAL(flushes_of_closing(file), 0);
}

static void test_failed_write_back(void)
{
    MPI_File file = written(KEPT);

    MPI_File_set_errhandler(file, MPI_ERRORS_RETURN);
    flush_failure = rank ? ENOSPC : 0;
    CHECK_CLASS(MPI_File_close(&file), MPI_ERR_NO_SPACE);
    CHECK(file == MPI_FILE_NULL);
}

static void test_preallocating(void)
{
    static char wanted[3 << 19] = "ab";
    MPI_File file = written(SCRATCH);

    MPI_File_preallocate(file, sizeof wanted);
    MPI_File_preallocate(file, 1);
    file_holds("data", wanted, sizeof wanted);
    MPI_File_close(&file);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    folder_enter();
    test_what_is_flushed();
    test_failed_write_back();
    test_preallocating();
    folder_leave();
    return MPI_Finalize();
}
