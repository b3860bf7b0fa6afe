/*
 * Files on a mock of NFS, on which each rank is a node.
 *
 * run: 3
 * run: 2 GODWIT_PROGRESS=manual
 */
#include "files.h"
#include "nfs_client.h"

#include <sys/mman.h>

enum { COUNT = 500, MOST_RANKS = 8, ROUNDS = 10 };

static int ints[MOST_RANKS * COUNT];

static MPI_File opened_on(MPI_Comm comm, int amode)
{
    MPI_File file;

    MPI_File_open(comm, "data", amode, MPI_INFO_NULL, &file);
    return file;
}

static void sync_barrier_sync(MPI_File file)
{
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static void file_end(MPI_File *file)
{
    MPI_File_close(file);
    MPI_Barrier(WORLD);
    if (rank == 0)
        MPI_File_delete("data", MPI_INFO_NULL);
    MPI_Barrier(WORLD);
}

static void fill(int first, int step)
{
    for (int i = 0; i < COUNT; i++)
        ints[i] = first + i * step;
}

static void holds_from(MPI_File file, int first)
{
    MPI_Status status;

    MPI_File_read_at(file, 0, ints, COUNT_OF(ints), MPI_INT, &status);
    CHECK_EQUAL(counted(&status, MPI_INT), size * COUNT);
    for (int i = 0; i < size * COUNT; i++)
        CHECK_EQUAL(ints[i], first + i);
}

/* Ranks write every few bytes of pages that they have read before, and a reader has had the file open all along. */
static void test_interleaved(MPI_Comm comm)
{
    MPI_File file = opened_on(comm, MPI_MODE_RDWR | MPI_MODE_CREATE), reader = opened_on(comm, MPI_MODE_RDONLY);
    MPI_Request request;

    view_cyclic(file, size);
    for (int round = 0; round < 3; round++) {
        fill(round + rank, size);
        if (round == 0)
            MPI_File_write_at(file, 0, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        else if (round == 1)
            MPI_File_write_at_all(file, 0, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        else
            CHECK(!MPI_File_iwrite_at(file, 0, ints, COUNT, MPI_INT, &request) &&
                  !MPI_Wait(&request, MPI_STATUS_IGNORE));
        MPI_File_read_at_all(file, 0, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        CHECK_EQUAL(ints[COUNT - 1], round + rank + (COUNT - 1) * size);
        sync_barrier_sync(file);
        MPI_File_sync(reader);
        holds_from(reader, round);
        MPI_Barrier(WORLD);
    }
    MPI_File_close(&reader);
    file_end(&file);
}

static void length_is(MPI_File file, MPI_Offset wanted)
{
    MPI_Offset length;

    MPI_File_get_size(file, &length);
    CHECK_EQUAL(length, wanted);
    MPI_Barrier(WORLD);
}

/* Rank 0 remembers an empty file when it is to empty it. */
static void test_emptying(void)
{
    MPI_File file = opened_on(WORLD, MPI_MODE_RDWR | MPI_MODE_CREATE);

    if (rank == 1)
        MPI_File_write_at(file, 0, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    sync_barrier_sync(file);
    MPI_File_set_size(file, 0);
    length_is(file, 0);
    file_end(&file);
}

static void test_preallocating(void)
{
    MPI_File file = opened_on(MPI_COMM_SELF, MPI_MODE_RDWR | MPI_MODE_CREATE);
    MPI_Offset bytes = COUNT * sizeof(int);

    fill(rank * COUNT, 1);
    MPI_File_preallocate(file, size * bytes);
    MPI_File_write_at(file, rank * bytes, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_preallocate(file, 1);
    sync_barrier_sync(file);
    length_is(file, size * bytes);
    holds_from(file, 0);
    file_end(&file);
}

static void test_appending(void)
{
    for (int turn = 0; turn < size; turn++) {
        MPI_File file = opened_on(WORLD, MPI_MODE_RDWR | MPI_MODE_CREATE | MPI_MODE_APPEND);

        fill(rank * COUNT, 1);
        if (turn == rank)
            MPI_File_write_shared(file, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_close(&file);
    }

    MPI_File file = opened_on(MPI_COMM_SELF, MPI_MODE_RDONLY);

    holds_from(file, 0);
    file_end(&file);
}

/* A program, or a library such as HDF5, may hold a lock on the whole file. */
static void test_under_a_lock_of_the_program(void)
{
    MPI_File file = opened_on(WORLD, MPI_MODE_RDWR | MPI_MODE_CREATE);
    int descriptor = open("data", O_RDWR);

    CHECK(rank || fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 || errno == ENOLCK);
    MPI_Barrier(WORLD);
    fill(rank * COUNT, 1);
    MPI_File_write_ordered(file, ints, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    sync_barrier_sync(file);
    holds_from(file, 0);
    MPI_Barrier(WORLD);
    close(descriptor);
    file_end(&file);
}

static atomic_int *shared_counter(void)
{
    int descriptor = open("counter", O_RDWR | O_CREAT, 0600);

    CHECK_EQUAL(ftruncate(descriptor, sizeof(atomic_int)), 0);

    atomic_int *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);

    close(descriptor);
    MPI_Barrier(WORLD);
    CHECK(rank || unlink("counter") == 0);
    return counter;
}

static void test_atomic_mode(void)
{
    MPI_File file = opened_on(WORLD, MPI_MODE_RDWR | MPI_MODE_CREATE);
    MPI_Request request;

    MPI_File_set_atomicity(file, true);
    inside = shared_counter();
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < COUNT_OF(ints); i++)
            ints[i] = round * size + rank;
        MPI_File_iwrite_at(file, 0, ints, COUNT_OF(ints), MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_File_write_at(file, 0, ints, COUNT_OF(ints), MPI_INT, MPI_STATUS_IGNORE);
    }
    inside = NULL;
    MPI_Barrier(WORLD);
    MPI_File_read_at(file, 0, ints, COUNT_OF(ints), MPI_INT, MPI_STATUS_IGNORE);
    CHECK(ints[0] >= (ROUNDS - 1) * size && !memcmp(ints, ints + 1, sizeof ints - sizeof *ints));
    file_end(&file);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    folder_enter();
    for (mount = 0; mount < MOUNTS; mount++) {
        test_interleaved(MPI_COMM_SELF);
        test_interleaved(WORLD);
        test_emptying();
        test_preallocating();
        test_appending();
        test_under_a_lock_of_the_program();
        test_atomic_mode();
    }
    folder_leave();
    return MPI_Finalize();
}
