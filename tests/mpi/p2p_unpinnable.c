/*
 * Long messages from memory that cannot be written, and into a shared mapping of a file. An RDMA device may be unable
 * to register either.
 *
 * run: 2
 */
#include "files.h"

#include <sys/mman.h>

enum { WORDS = 3 << 15, BYTES = WORDS * sizeof(int) };

static const int table[WORDS] = {1, [WORDS / 2] = 2, [WORDS - 1] = 3};

static void received(int *words)
{
    CHECK(rank == 0 || memcmp(words, table, BYTES) == 0);
    memset(words, 0, BYTES);
}

static void test_messages(const int *from, int *to)
{
    if (rank == 0)
        MPI_Send(from, WORDS, MPI_INT, 1, 0, WORLD);
    else
        MPI_Recv(to, WORDS, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    received(to);
    MPI_Bcast(rank ? to : (int *)from, WORDS, MPI_INT, 0, WORLD);
    received(to);
}

static void test_windows(const int *from, int *to)
{
    MPI_Win window;

    MPI_Win_create(rank ? to : (int *)from, BYTES, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    if (rank == 0)
        MPI_Put(from, WORDS, MPI_INT, 1, 0, WORDS, MPI_INT, window);
    MPI_Win_fence(0, window);
    received(to);
    if (rank == 1)
        MPI_Get(to, WORDS, MPI_INT, 0, 0, WORDS, MPI_INT, window);
    MPI_Win_fence(0, window);
    received(to);
    MPI_Win_free(&window);
}

/* Rank 0 is the aggregator, so rank 1 sends it all its data. */
static void test_file(const int *from, int *to)
{
    MPI_File file = file_opened("written", SCRATCH);

    view_cyclic(file, size);
    file_hint(file, "cb_nodes", 1);
    MPI_File_write_at_all(file, 0, from, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, to, WORDS, MPI_INT, MPI_STATUS_IGNORE);
    received(to);
    MPI_File_close(&file);
}

int main(void)
{
    static int plain[WORDS];
    char name[] = "mapped-XXXXXX";

    test_open(MPI_THREAD_SINGLE);
    folder_enter();

    int descriptor = mkstemp(name);

    CHECK(unlink(name) == 0 && write(descriptor, table, BYTES) == BYTES && ftruncate(descriptor, 2L * BYTES) == 0);

    const int *sources[] = {table, mmap(NULL, BYTES, PROT_READ, MAP_SHARED, descriptor, 0)};
    int *targets[] = {plain, mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, BYTES)};

    for (int i = 0; i < COUNT_OF(sources); i++) {
        test_messages(sources[i], targets[i]);
        test_windows(sources[i], targets[i]);
        test_file(sources[i], targets[i]);
    }
    folder_leave();
    return MPI_Finalize();
}
