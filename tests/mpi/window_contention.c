/*
 * Ranks and threads that all go for the same memory or lock, by every way that leads there.
 *
 * run: 2 +threads
 * run: 4
 * run: 5 GODWIT_PROGRESS=manual
 */
#include "window.h"

#include <pthread.h>

enum { REPEATS = 60, CELLS = 600, THREADS = 2 };

static struct window window;

static void run_in_threads(void *(*body)(void *))
{
    pthread_t threads[THREADS];

    for (intptr_t i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, body, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

/* Where rank 0 keeps its arrays. */
enum {
    ALIGNED = 0,
    UNALIGNED = CELLS * sizeof(long) + 61,
    WIDE = 3 * (CELLS * sizeof(long)),
    PAIRS = WIDE + CELLS * sizeof(long double),
    BYTES = PAIRS + CELLS * sizeof(int[2])
};

/* Each pass adds 4 to every even cell and 1 to every odd one, except that cell 0 gets 6. */
static void add_every_way(const void *ones, MPI_Datatype type, MPI_Aint at)
{
    MPI_Datatype evens;
    long double old;

    at += window.starts[0];
    MPI_Type_vector(CELLS / 2, 1, 2, type, &evens);
    MPI_Type_commit(&evens);
    MPI_Fetch_and_op(ones, &old, type, 0, at, MPI_SUM, window.handle);
    MPI_Accumulate(ones, CELLS, type, 0, at, CELLS, type, MPI_SUM, window.handle);
    MPI_Accumulate(ones, 1, type, 0, at, 1, type, MPI_SUM, window.handle);
    for (int i = 0; i < 3; i++)
        MPI_Accumulate(ones, CELLS / 2, type, 0, at, 1, evens, MPI_SUM, window.handle);
    MPI_Type_free(&evens);
    MPI_Win_flush(0, window.handle);
}

static void *add_repeatedly(void *thread)
{
    struct {
        short value;
        int index;
    } pairs[CELLS], old[CELLS];
    long double wide_ones[CELLS] = {0};
    long ones[CELLS];

    for (int repeat = 0; repeat < REPEATS; repeat++) {
        for (int i = 0; i < CELLS; i++) {
            wide_ones[i] = ones[i] = 1;
            pairs[i].index = pairs[i].value = (short)(repeat * 100 + rank * THREADS + (intptr_t)thread);
        }
        add_every_way(ones, MPI_LONG, ALIGNED);
        add_every_way(ones, MPI_LONG, UNALIGNED);
        add_every_way(wide_ones, MPI_LONG_DOUBLE, WIDE);
        MPI_Get_accumulate(pairs, CELLS, MPI_SHORT_INT, old, CELLS, MPI_SHORT_INT, 0, window.starts[0] + PAIRS, CELLS,
                           MPI_SHORT_INT, repeat % 2 ? MPI_REPLACE : MPI_MAXLOC, window.handle);
        MPI_Win_flush_local(0, window.handle);
        for (int i = 0; i < CELLS; i++)
            CHECK_EQUAL(old[i].value, old[i].index);
    }
    return NULL;
}

static void test_atomicity(void)
{
    MPI_Win_lock_all(0, window.handle);
    run_in_threads(add_repeatedly);
    MPI_Win_unlock_all(window.handle);
    MPI_Barrier(WORLD);
    for (size_t i = 0; i < CELLS && rank == 0; i++) {
        int wanted = (i == 0 ? 6 : i % 2 ? 1 : 4) * REPEATS * THREADS * size;
        long unaligned;

        memcpy(&unaligned, window.memory + UNALIGNED + i * sizeof(long), sizeof unaligned);
        CHECK_EQUAL(unaligned, wanted);
        CHECK_EQUAL(((long *)(window.memory + ALIGNED))[i], wanted);
        CHECK_EQUAL(((long double *)(window.memory + WIDE))[i], wanted);
    }
}

/* A writer raises two counters with a flush between, so a reader sees them differ only if it shares the lock with one.
 * Each thread has a target of its own. */
static void *count_under_locks(void *thread)
{
    int target = (int)(intptr_t)thread;
    MPI_Aint at = window.starts[target] + BYTES;

    for (int repeat = 0; repeat < 2 * REPEATS; repeat++) {
        bool writes = (repeat + rank) % 2;
        int counters[2];

        MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window.handle);
        MPI_Get(counters, 2, MPI_INT, target, at, 2, MPI_INT, window.handle);
        MPI_Win_flush(target, window.handle);
        CHECK_EQUAL(counters[0], counters[1]);
        for (int i = 0; i < 2 && writes; i++) {
            counters[i]++;
            MPI_Put(&counters[i], 1, MPI_INT, target, at + i * (MPI_Aint)sizeof(int), 1, MPI_INT, window.handle);
            if (i == 0)
                MPI_Win_flush(target, window.handle);
        }
        MPI_Win_unlock(target, window.handle);
    }
    return NULL;
}

static void test_exclusion(void)
{
    run_in_threads(count_under_locks);
    MPI_Barrier(WORLD);
    if (rank < THREADS)
        CHECK_EQUAL(((int *)(window.memory + BYTES))[1], REPEATS * size);
    MPI_Barrier(WORLD);
}

/* Rank 0 polls its own memory under its own lock, with no other call, and must let each writer in. */
static void test_polling(void)
{
    MPI_Aint at = BYTES + 2 * sizeof(int);

    for (int arrived = 0; rank == 0 && arrived < size - 1;) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        memcpy(&arrived, window.memory + at, sizeof arrived);
        MPI_Win_unlock(0, window.handle);
    }
    if (rank > 0) {
        MPI_Win_lock(rank % 2 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
        MPI_Accumulate(&(int){1}, 1, MPI_INT, 0, window.starts[0] + at, 1, MPI_INT, MPI_SUM, window.handle);
        MPI_Win_unlock(0, window.handle);
    }
    MPI_Barrier(WORLD);
}

/* More operations than an origin keeps under way, behind a lock that the target at first holds itself. */
static void test_flood(void)
{
    enum { FLOOD = 6000 };
    static int tickets[FLOOD];
    MPI_Aint at = BYTES + 3 * sizeof(int);
    static const int one = 1;

    if (rank == 0)
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        CHECK_EQUAL(*(int *)(window.memory + at), 0);
        MPI_Win_unlock(0, window.handle);
    }
    MPI_Win_lock_all(0, window.handle);
    for (int i = 0; i < FLOOD; i++)
        MPI_Fetch_and_op(&one, &tickets[i], MPI_INT, 0, window.starts[0] + at, MPI_SUM, window.handle);
    MPI_Win_unlock_all(window.handle);
    for (int i = 1; i < FLOOD; i++)
        CHECK(tickets[i] > tickets[i - 1]);
    MPI_Barrier(WORLD);
    if (rank == 0)
        CHECK_EQUAL(*(int *)(window.memory + at), FLOOD * size);
}

int main(void)
{
    test_open(MPI_THREAD_MULTIPLE);
    for (enum flavor flavor = CREATE; flavor < SHARED; flavor++) {
        window = window_open(flavor, BYTES + 4 * sizeof(int));
        test_atomicity();
        test_exclusion();
        test_polling();
        test_flood();
        window_close(&window);
    }
    return MPI_Finalize();
}
