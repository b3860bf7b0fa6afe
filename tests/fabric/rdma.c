/*
 * Windows and long messages go by RDMA, and need nothing of a peer that is outside MPI. Software providers need its
 * progress thread to stand in for an adapter; tests/verbs runs this with none.
 */
#include "counters.h"
#include "outside.h"
#include "window.h"

enum { TARGET, LONG = 300 << 10, CELL = LONG, INCREMENTS = 20 };

static char out[LONG], in[LONG];

/* Unlike pipe_await, it never calls MPI. */
static void stay_away_for(int tellers)
{
    for (int teller; tellers--;)
        CHECK_EQUAL(read(own_pipe[0], &teller, sizeof teller), sizeof teller);
}

static void connect_all(void)
{
    for (int distance = 1; distance < size; distance++)
        MPI_Sendrecv(out, LONG, MPI_BYTE, (rank + distance) % size, 0, in, LONG, MPI_BYTE,
                     (rank + size - distance) % size, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
}

static void put_and_get(MPI_Win window, int lock)
{
    static const int lengths[] = {1, 100, 5000, LONG};

    for (int i = 0; i < COUNT_OF(lengths); i++) {
        memset(out, lock + i, LONG);
        memset(in, 0, LONG);
        lock ? MPI_Win_lock(lock, TARGET, 0, window) : MPI_Win_lock_all(0, window);
        MPI_Put(out, lengths[i], MPI_BYTE, TARGET, LONG - lengths[i], lengths[i], MPI_BYTE, window);
        MPI_Win_flush(TARGET, window);
        MPI_Get(in, lengths[i], MPI_BYTE, TARGET, LONG - lengths[i], lengths[i], MPI_BYTE, window);
        lock ? MPI_Win_unlock(TARGET, window) : MPI_Win_unlock_all(window);
        CHECK(!memcmp(in, out, (size_t)lengths[i]));
    }
}

static void update_under_lock(MPI_Win window)
{
    long seven = 7, nine = 9, zero = 0, old[3];

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window);
    MPI_Accumulate(&seven, 1, MPI_LONG, TARGET, CELL, 1, MPI_LONG, MPI_SUM, window);
    MPI_Compare_and_swap(&nine, &seven, &old[0], MPI_LONG, TARGET, CELL, window);
    MPI_Compare_and_swap(&zero, &seven, &old[1], MPI_LONG, TARGET, CELL, window);
    MPI_Fetch_and_op(&zero, &old[2], MPI_LONG, TARGET, CELL, MPI_PROD, window);
    MPI_Win_unlock(TARGET, window);
    CHECK(old[0] == 7 && old[1] == 9 && old[2] == 9);
}

static void test_no_message_reaches_the_target(enum flavor flavor)
{
    struct window window = window_open(flavor, CELL + sizeof(long));

    case_begin("one origin, %s", flavor_names[flavor]);
    MPI_Barrier(WORLD);
    if (rank == TARGET) {
        stay_away_for(1);
    } else if (rank == 1) {
        struct counter messages = counter_start("messages_sent"), reads = counter_start("remote_reads");
        struct counter writes = counter_start("remote_writes");

        put_and_get(window.handle, MPI_LOCK_EXCLUSIVE);
        put_and_get(window.handle, MPI_LOCK_SHARED);
        put_and_get(window.handle, 0);
        update_under_lock(window.handle);
        /* A lock and its unlock take a write and a read each. One compare-and-swap writes nothing. */
        CHECK_EQUAL(counter_end(messages), 0);
        CHECK_EQUAL(counter_end(reads), 13 * 2 + 12 + 4);
        CHECK_EQUAL(counter_end(writes), 13 * 2 + 12 + 3);
        pipe_tell(TARGET);
    }
    window_close(&window);
}

static void test_origins_exclude_each_other(enum flavor flavor)
{
    struct window window = window_open(flavor, sizeof(long));

    case_begin("several origins, %s", flavor_names[flavor]);
    MPI_Barrier(WORLD);
    for (int i = 0; i < INCREMENTS && rank != TARGET; i++) {
        long value;

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, TARGET, 0, window.handle);
        MPI_Get(&value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window.handle);
        MPI_Win_flush(TARGET, window.handle);
        value++;
        MPI_Put(&value, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window.handle);
        MPI_Win_unlock(TARGET, window.handle);
    }
    if (rank == TARGET) {
        stay_away_for(size - 1);
        CHECK_EQUAL(*(volatile long *)window.memory, INCREMENTS * (size - 1));
    } else {
        pipe_tell(TARGET);
    }
    window_close(&window);
}

static void test_receiver_reads_from_an_absent_sender(void)
{
    struct counter copied = counter_start("payload_bytes_sent"), reads = counter_start("remote_reads");
    MPI_Request request;

    case_begin("an absent sender");
    memset(out, 42, LONG);
    if (rank == 0) {
        MPI_Isend(out, LONG, MPI_BYTE, 1, 1, WORLD, &request);
        stay_away_for(1);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else if (rank == 1) {
        MPI_Recv(in, LONG, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        pipe_tell(0);
        CHECK(!memcmp(in, out, LONG));
    }
    CHECK_EQUAL(counter_end(copied), 0);
    CHECK_EQUAL(counter_end(reads), rank == 1);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    connect_all();
    for (enum flavor flavor = CREATE; flavor <= ALLOCATE; flavor++) {
        test_no_message_reaches_the_target(flavor);
        test_origins_exclude_each_other(flavor);
    }
    test_receiver_reads_from_an_absent_sender();
    return MPI_Finalize();
}
