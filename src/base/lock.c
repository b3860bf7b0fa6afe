#include "base/lock.h"

#include "base/futex.h"

#include <pthread.h>

/* A stray call from a second thread should not slow the first for good; this many calls end the bias. */
enum { VISITS_TO_END_BIAS = 16 };

struct engine_lock engine_lock = {.claimed = 1};

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static int visits;

/* A mutex lets a thread that calls MPI in a loop keep another out for ever. So one that has waited this long takes the
 * turnstile, which holds up all who come later. */
enum { PATIENCE = MILLISECOND };

static pthread_mutex_t turnstile = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint starving;

/* A crash handler may call MPI on the thread that holds the mutex. */
static _Atomic(void *) holder;
static int reentries;

static bool mutex_take_at_once(void)
{
    return !LOAD(starving) && pthread_mutex_trylock(&mutex) == 0;
}

static void mutex_await(void)
{
    struct timespec now;

    if (LOAD(starving)) {
        pthread_mutex_lock(&turnstile);
        pthread_mutex_unlock(&turnstile);
    }
    clock_gettime(CLOCK_REALTIME, &now);

    struct timespec limit = clock_span((int64_t)now.tv_sec * SECOND + now.tv_nsec + PATIENCE);

    if (pthread_mutex_timedlock(&mutex, &limit) == 0)
        return;
    atomic_fetch_add(&starving, 1);
    pthread_mutex_lock(&turnstile);
    pthread_mutex_lock(&mutex);
    atomic_fetch_sub(&starving, 1);
    pthread_mutex_unlock(&turnstile);
}

OUT_OF_LINE void lock_wake_claimant(void)
{
    futex_wake(&engine_lock.inside);
}

/* With the mutex held, gets the favoured thread out and keeps it out. */
static void claim(void)
{
    STORE(engine_lock.claimed, 1);
    fence_heavy();
    while (ACQUIRE(engine_lock.inside))
        futex_wait(&engine_lock.inside, 1, FOREVER);
}

OUT_OF_LINE void lock_enter_by_mutex(bool step_back)
{
    void *self = __builtin_thread_pointer();

    if (step_back) {
        RELEASE(engine_lock.inside, 0);
        lock_wake_claimant();
    }
    if (UNLIKELY(LOAD(holder) == self)) {
        reentries++;
        return;
    }
    if (!mutex_take_at_once()) {
        atomic_fetch_add(&engine_lock.queued, 1);
        mutex_await();
        atomic_fetch_sub(&engine_lock.queued, 1);
    }
    STORE(holder, self);

    void *favoured = LOAD(engine_lock.favoured);

    if (favoured && favoured != self) {
        claim();
        if (++visits == VISITS_TO_END_BIAS)
            STORE(engine_lock.favoured, NULL);
    }
    engine_lock.by_mutex = true;
}

void lock_enter_as_progress_thread(void)
{
    if (!mutex_take_at_once())
        mutex_await();
    STORE(holder, __builtin_thread_pointer());
    if (LOAD(engine_lock.favoured))
        claim();
    engine_lock.by_mutex = true;
}

OUT_OF_LINE void lock_leave_mutex(void)
{
    if (UNLIKELY(reentries)) {
        reentries--;
        return;
    }
    STORE(holder, NULL);
    engine_lock.by_mutex = false;
    if (LOAD(engine_lock.favoured))
        RELEASE(engine_lock.claimed, 0);
    pthread_mutex_unlock(&mutex);
}

void lock_favour_caller(void)
{
#ifndef THREAD_SANITIZER /* it cannot see membarrier */
    if (!visits && !LOAD(engine_lock.favoured) && fence_register())
        STORE(engine_lock.favoured, __builtin_thread_pointer());
#endif
}
