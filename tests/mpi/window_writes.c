/*
 * A short one-sided operation and the call that completes it take one write each way. An operation that is held for
 * such a call still leaves if none comes.
 *
 * run: 2
 * run: 2 GODWIT_TRANSPORT=tcp
 */
#include "counters.h"
#include "outside.h"
#include "window.h"

enum { ORIGIN, TARGET };
enum operation { PUT, ACCUMULATE, GET, FETCH_AND_OP, OPERATIONS };
enum ending { FLUSH, FLUSH_IN_LOCK, UNLOCK, UNLOCK_ALL, ENDINGS };

/* The barrier writes too, and a rank that loses its core may have its progress thread send what it holds. */
enum { ROUNDS = 200, SPARE_WRITES = ROUNDS / 10 };

static struct window window;
static const long one = 1;

static void operate(enum operation operation, long *result)
{
    if (operation == PUT)
        MPI_Put(&one, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window.handle);
    else if (operation == ACCUMULATE)
        MPI_Accumulate(&one, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, MPI_PROD, window.handle);
    else if (operation == GET)
        MPI_Get(result, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window.handle);
    else
        MPI_Fetch_and_op(&one, result, MPI_LONG, TARGET, 0, MPI_PROD, window.handle);
}

static void epoch_turn(enum ending ending, bool opens)
{
    if (ending == FLUSH || ending == UNLOCK_ALL)
        opens ? MPI_Win_lock_all(0, window.handle) : MPI_Win_unlock_all(window.handle);
    else
        opens ? MPI_Win_lock(MPI_LOCK_SHARED, TARGET, 0, window.handle) : MPI_Win_unlock(TARGET, window.handle);
}

static void rounds_run(enum operation operation, enum ending ending)
{
    bool flushes = ending == FLUSH || ending == FLUSH_IN_LOCK;

    for (int round = 0; round < ROUNDS; round++) {
        long result = 0;

        if (!flushes || !round)
            epoch_turn(ending, true);
        operate(operation, &result);
        if (flushes)
            MPI_Win_flush(TARGET, window.handle);
        else
            epoch_turn(ending, false);
        CHECK_EQUAL(result, operation >= GET);
    }
    if (flushes)
        epoch_turn(ending, false);
}

static void test_writes(enum operation operation, enum ending ending)
{
    const char *transport = getenv("GODWIT_TRANSPORT");
    bool is_on_node = !transport && node_of(ORIGIN) == node_of(TARGET);
    struct counter counter = counter_start("packets_sent");

    MPI_Barrier(WORLD);
    if (rank == ORIGIN)
        rounds_run(operation, ending);
    MPI_Barrier(WORLD);

    long long writes = counter_end(counter);

    printf("rank %d, operation %d, ending %d: %lld writes\n", rank, operation, ending, writes);
    /* A fabric may match the messages itself, and then nothing is held. */
    if ((transport && !strcmp(transport, "tcp")) || (is_on_node && (ending == FLUSH || ending == FLUSH_IN_LOCK)))
        CHECK(writes >= ROUNDS && writes <= ROUNDS + SPARE_WRITES);
}

static void test_put_with_no_ending(void)
{
    static const long two = 2;

    case_begin("a put with no ending");
    MPI_Win_lock_all(0, window.handle);
    if (rank == ORIGIN) {
        MPI_Put(&two, 1, MPI_LONG, TARGET, 0, 1, MPI_LONG, window.handle);
        pipe_await(TARGET);
    } else {
        while (*(volatile long *)window.memory != two)
            MPI_Win_sync(window.handle);
        pipe_tell(ORIGIN);
    }
    MPI_Win_unlock_all(window.handle);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    pipes_open();
    window = window_open(CREATE, sizeof one);
    for (enum operation operation = 0; operation < OPERATIONS; operation++)
        for (enum ending ending = 0; ending < ENDINGS; ending++)
            test_writes(operation, ending);
    test_put_with_no_ending();
    window_close(&window);
    return MPI_Finalize();
}
