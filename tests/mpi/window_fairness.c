/*
 * Locks are granted in order, except where that would deadlock readers that wait for one another.
 *
 * run: 5 +threads
 */
#include "counters.h"
#include "outside.h"
#include "window.h"

#include <pthread.h>
#include <semaphore.h>

enum { TARGET = 0, WAITERS = 4, HOLDER = WAITERS, RELAYS = 12 };

static struct window window, beside;

/* A lock that a thread takes, and holds until it is told to leave. */
static struct {
    char kind; /* R, W, or A for MPI_Win_lock_all */
    int target, ticket, thread_id;
    pthread_t thread;
    sem_t started, holds, may_leave;
} claim;

static void lock(char kind, int target)
{
    if (kind == 'A')
        MPI_Win_lock_all(0, window.handle);
    else
        MPI_Win_lock(kind == 'W' ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, target, 0, window.handle);
}

/* The count of all earlier holders, with 1000 for a writer. */
static int ticket_drawn(char kind, int target)
{
    int step = kind == 'W' ? 1000 : 1, ticket;

    lock(kind, target);
    MPI_Fetch_and_op(&step, &ticket, MPI_INT, target, window.starts[target], MPI_SUM, window.handle);
    MPI_Win_flush(target, window.handle);
    return ticket;
}

static void *claim_run(void *unused)
{
    claim.thread_id = own_thread_id();
    sem_post(&claim.started);
    claim.ticket = ticket_drawn(claim.kind, claim.target);
    sem_post(&claim.holds);
    sem_wait(&claim.may_leave);
    if (claim.kind == 'A')
        MPI_Win_unlock_all(window.handle);
    else
        MPI_Win_unlock(claim.target, window.handle);
    return unused;
}

/* Returns when the lock is held, or the claim stands in its line: after a round trip the target has surely seen it. */
static void claim_begin(char kind, int target)
{
    claim.kind = kind;
    claim.target = target;
    sem_init(&claim.started, 0, 0);
    sem_init(&claim.holds, 0, 0);
    sem_init(&claim.may_leave, 0, 0);
    CHECK_EQUAL(pthread_create(&claim.thread, NULL, claim_run, NULL), 0);
    sem_wait(&claim.started);
    for (int look = 0; look < 2; look++) {
        await_sleep(claim.thread_id);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, beside.handle);
        MPI_Win_unlock(target, beside.handle);
    }
}

static void claim_end(void)
{
    sem_post(&claim.may_leave);
    pthread_join(claim.thread, NULL);
}

static long long messages_of_unlock(void)
{
    struct counter sent = counter_start("messages_sent");

    MPI_Win_unlock(TARGET, window.handle);
    return counter_end(sent);
}

/* Each rank joins the line in turn, as the kind at its place in the text. */
static void test_order(const char *kinds)
{
    int first = 0, writers = 0;

    case_begin("the line %s, on a window from %s", kinds, flavor_names[window.flavor]);
    if (rank == HOLDER)
        first = ticket_drawn('W', TARGET) + 1000;
    MPI_Bcast(&first, 1, MPI_INT, HOLDER, WORLD);
    for (int waiter = 0; waiter < WAITERS; waiter++) {
        if (rank == waiter)
            claim_begin(kinds[rank], TARGET);
        writers += waiter < rank && kinds[waiter] == 'W';
        pipe_barrier();
    }
    if (rank == HOLDER) {
        CHECK((size_t)messages_of_unlock() <= strcspn(kinds, "W") + (*kinds == 'W'));
    } else {
        claim_end();
        CHECK_EQUAL((claim.ticket - first) / 1000, writers);
        CHECK(kinds[rank] != 'W' || (claim.ticket - first) % 1000 == rank - writers);
    }
    MPI_Barrier(WORLD);
}

/* Two readers take turns, and each leaves only once the other has asked; if `tied`, only once the other holds the lock.
 * Meanwhile a writer waits. Returns the number of turns before it had the lock. */
static int relay(char kind, int writer, const int readers[2], bool tied)
{
    int turn = 0, first = 0, ticket = 0;

    case_begin("a relay of %c, on a window from %s", kind, flavor_names[window.flavor]);
    if (rank == readers[1]) {
        claim_begin(kind, TARGET);
        sem_wait(&claim.holds);
        first = claim.ticket;
    }
    MPI_Bcast(&first, 1, MPI_INT, readers[1], WORLD);
    if (rank == writer) {
        claim_begin('W', TARGET);
        sem_post(&claim.may_leave);
    }
    for (pipe_barrier(); turn < RELAYS && ticket < first + 1000; turn++) {
        if (rank == readers[turn % 2])
            claim_begin(kind, TARGET);
        if (rank == readers[turn % 2] && tied)
            sem_wait(&claim.holds);
        pipe_barrier();
        if (rank == readers[!(turn % 2)])
            claim_end();
        if (rank == readers[turn % 2] && !tied)
            sem_wait(&claim.holds);
        pipe_barrier();
        ticket = rank == readers[turn % 2] ? claim.ticket : 0;
        MPI_Bcast(&ticket, 1, MPI_INT, readers[turn % 2], WORLD);
    }
    if (rank == readers[!(turn % 2)] || rank == writer)
        claim_end();
    MPI_Barrier(WORLD);
    return turn;
}

/* Ranks 1 and 2 each read two targets, in opposite orders, while a writer waits for each. */
static void test_crossed_readers(void)
{
    bool reads = rank == 1 || rank == 2;

    case_begin("crossed readers, on a window from %s", flavor_names[window.flavor]);
    if (reads)
        ticket_drawn('R', rank - 1);
    pipe_barrier();
    if (rank > 2)
        claim_begin('W', rank - 3);
    pipe_barrier();
    if (reads) {
        ticket_drawn('R', 2 - rank);
        MPI_Win_unlock(0, window.handle);
        MPI_Win_unlock(1, window.handle);
    } else if (rank > 2) {
        claim_end();
    }
    pipe_barrier();
}

/* Holders count themselves in and out, so each sees who else is there. Readers take two locks in any order. */
static void test_exclusion(void)
{
    unsigned seed = rank;
    int zero = 0;

    case_begin("locks at random, on a window from %s", flavor_names[window.flavor]);
    lock('W', rank);
    MPI_Put(&zero, 1, MPI_INT, rank, window.starts[rank], 1, MPI_INT, window.handle);
    MPI_Win_unlock(rank, window.handle);
    MPI_Barrier(WORLD);
    for (int repeat = 0; repeat < 100; repeat++) {
        bool writes = rand_r(&seed) % 3 == 0;
        int first = rand_r(&seed) % 2, count = writes ? 1 : 2, step = writes ? -1000 : -1;

        for (int i = 0; i < count; i++)
            CHECK(ticket_drawn(writes ? 'W' : 'R', first ^ i) < (writes ? 1 : 1000));
        for (int i = 0; i < count; i++) {
            MPI_Accumulate(&step, 1, MPI_INT, first ^ i, window.starts[first ^ i], 1, MPI_INT, MPI_SUM, window.handle);
            MPI_Win_unlock(first ^ i, window.handle);
        }
    }
}

static void test_fairness(void)
{
    static const char *const lines[] = {"WWWW", "RWRW", "WRAW", "ARWR"};

    for (int i = 0; i < COUNT_OF(lines); i++)
        test_order(lines[i]);
    CHECK(relay('R', 1, (int[]){2, 3}, false) < RELAYS);
    CHECK(relay('A', 2, (int[]){1, 4}, false) < RELAYS);
}

static void test_deadlocks(void)
{
    CHECK_EQUAL(relay('R', 1, (int[]){2, 3}, true), RELAYS);
    CHECK_EQUAL(relay('A', 4, (int[]){3, 2}, true), RELAYS);
    test_crossed_readers();
    MPI_Barrier(WORLD);
    test_exclusion();
}

static void on_every_flavor(void (*test)(void))
{
    for (enum flavor flavor = CREATE; flavor <= DYNAMIC; flavor++) {
        window = window_open(flavor, sizeof(int));
        test();
        window_close(&window);
    }
}

int main(void)
{
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    beside = window_open(CREATE, 1);
    on_every_flavor(test_fairness);
    /* These come last, since they leave the locks less patient. */
    on_every_flavor(test_deadlocks);
    window_close(&beside);
    return MPI_Finalize();
}
