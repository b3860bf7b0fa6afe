/*
 * Files while other things go on: ranks that are away, accesses that overlap in time, and threads. A rank that is away
 * is blocked on a pipe, so a lack of progress is a hang.
 *
 * run: 2 +threads
 * run: 3
 * run: 3 GODWIT_PROGRESS=manual
 */
#include "files.h"
#include "outside.h"

#include <pthread.h>

enum { COUNT = 4000, OUTSTANDING = 4, THREADS = 3 };

static int out[OUTSTANDING][COUNT], in[OUTSTANDING][COUNT];

/* Each rank starts all its collectives before the next starts any, and odd ranks take the two files in the other order.
 */
static void test_outstanding(void)
{
    MPI_File files[2] = {file_opened("first", SCRATCH), file_opened("second", SCRATCH)};
    MPI_Request requests[OUTSTANDING];

    case_begin("outstanding collectives");
    for (int i = 0; i < 2; i++) {
        view_cyclic(files[i], size);
        file_hint(files[i], "cb_buffer_size", 4096);
    }
    if (rank)
        pipe_await(rank - 1);
    for (int i = 0; i < OUTSTANDING; i++)
        MPI_File_iwrite_all(files[(i ^ rank) & 1], out[i ^ (rank & 1)], COUNT, MPI_INT, &requests[i]);
    if (rank + 1 < size)
        pipe_tell(rank + 1);

    /* The first rank is away until all the others are done. */
    for (int other = 1; rank == 0 && !progress_is("manual") && other < size; other++)
        pipe_await(other);
    MPI_Waitall(OUTSTANDING, requests, MPI_STATUSES_IGNORE);
    if (rank && !progress_is("manual"))
        pipe_tell(0);

    /* A blocking collective takes its turn behind the others. */
    MPI_File_iread_at_all(files[0], 0, in[0], COUNT, MPI_INT, &requests[0]);
    MPI_File_iread_at_all(files[1], 0, in[1], COUNT, MPI_INT, &requests[1]);
    MPI_File_read_at_all(files[0], COUNT, in[2], COUNT, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(files[1], COUNT, in[3], COUNT, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK(memcmp(in, out, sizeof in) == 0);
    MPI_File_close(&files[0]);
    MPI_File_close(&files[1]);
}

static void test_shared_pointer_while_away(void)
{
    MPI_File file = file_opened("shared", SCRATCH);
    MPI_Request request;
    MPI_Offset position;

    case_begin("the shared pointer");
    for (int active = 0; active < size; active++) {
        pipe_barrier();
        if (rank == active) {
            MPI_File_iwrite_shared(file, "a", 1, MPI_CHAR, &request);
            if (!progress_is("manual"))
                MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        pipe_barrier();
        if (rank == active) {
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_File_get_position_shared(file, &position);
            CHECK_EQUAL(position, active + 1);
        }
        MPI_Barrier(WORLD);
    }
    MPI_File_close(&file);
}

/* Neither a freed request nor one that is cancelled loses its data, and each rank's lies in the holes of the others'.
 */
static void test_unattended_writes(void)
{
    MPI_File file = file_opened("unattended", MPI_MODE_WRONLY | MPI_MODE_CREATE);
    MPI_Request request;
    MPI_Status status;
    int cancelled;

    case_begin("unattended writes");
    view_cyclic(file, size);
    MPI_File_iwrite(file, out[0], COUNT, MPI_INT, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &cancelled);
    CHECK(!cancelled);
    MPI_File_iwrite(file, out[1], COUNT, MPI_INT, &request);
    MPI_Request_free(&request);
    MPI_File_close(&file);

    file = file_opened("unattended", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    view_cyclic(file, size);
    MPI_File_read(file, in, 2 * COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(memcmp(in, out, 2 * sizeof *in) == 0);
    MPI_File_close(&file);
}

static MPI_File contested;

/* Everybody writes the same scattered places, and never sees two writes mixed. */
static void *contend(void *argument)
{
    enum { PLACES = 200 };
    int values[PLACES];

    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < PLACES; i++)
            values[i] = (round * THREADS + (int)(intptr_t)argument) * size + rank;
        MPI_File_write_at(contested, 0, values, PLACES, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(contested, 0, values, PLACES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < PLACES; i++)
            CHECK_EQUAL(values[i], values[0]);
    }
    return NULL;
}

static void test_atomic(void)
{
    pthread_t threads[THREADS];
    MPI_Datatype spaced;

    case_begin("atomic mode");
    contested = file_opened("atomic", SCRATCH);
    MPI_Type_vector(2, 1, 2, MPI_INT, &spaced);
    MPI_Type_commit(&spaced);
    MPI_File_set_view(contested, 0, MPI_INT, spaced, "native", MPI_INFO_NULL);
    MPI_Type_free(&spaced);
    MPI_File_set_atomicity(contested, true);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, contend, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    MPI_File_close(&contested);
}

static void *write_blocked(void *pipe_end)
{
    CHECK_EQUAL(write(*(int *)pipe_end, &(int){own_thread_id()}, sizeof(int)), sizeof(int));
    MPI_File_write(contested, "a", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    return NULL;
}

/* A write that the kernel holds up, here behind a lock of the test's own, stops no other thread's calls. */
static void test_slow_disk(void)
{
    pthread_t thread;
    int ends[2], thread_id;

    case_begin("a slow disk");
    contested = file_opened("slow", SCRATCH);
    MPI_File_set_atomicity(contested, true);

    int holder = open("slow", O_RDONLY);

    CHECK(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) == 0 && pipe(ends) == 0);
    MPI_Barrier(WORLD);
    CHECK(pthread_create(&thread, NULL, write_blocked, &ends[1]) == 0);
    CHECK_EQUAL(read(ends[0], &thread_id, sizeof thread_id), sizeof thread_id);
    await_sleep(thread_id);
    MPI_Barrier(WORLD);
    close(holder);
    pthread_join(thread, NULL);
    file_holds("slow", "a", 1);
    MPI_File_close(&contested);
}

int main(void)
{
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    folder_enter();
    for (int i = 0; i < OUTSTANDING * COUNT; i++)
        out[i / COUNT][i % COUNT] = i * size + rank;
    test_outstanding();
    test_shared_pointer_while_away();
    test_unattended_writes();
    test_atomic();
    test_slow_disk();
    folder_leave();
    MPI_Finalize();
}
