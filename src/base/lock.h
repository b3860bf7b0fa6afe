/* The engine lock. Every MPI call but a plain query holds it from entry to return, so all of Godwit is written as if it
 * had one thread. It is let go only inside a wait, around a user's callback, and for long work on a user's buffers;
 * shared state may change across those.
 *
 * It is biased. The favoured thread takes it with a plain store to `inside` and a look at `claimed`. Any other
 * takes a mutex, sets `claimed`, runs a heavy fence and waits for `inside` to clear. With no favoured thread it is
 * just the mutex. tests/model/lock.pml checks the hand-over. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

struct engine_lock {
    _Atomic(void *) favoured;
    atomic_uint inside;  /* written only by the favoured thread */
    atomic_uint claimed; /* written under the mutex; always set while no thread is favoured */
    atomic_uint queued;  /* threads that wait for the mutex, other than the progress thread */
    bool by_mutex;       /* how the holder took it */
};

extern struct engine_lock engine_lock;

/* `step_back`: the caller has set `inside`, and found the lock claimed. */
void lock_enter_by_mutex(bool step_back);
void lock_leave_mutex(void);
void lock_wake_claimant(void);

INLINE void lock_enter(void)
{
    bool favoured = LOAD(engine_lock.favoured) == __builtin_thread_pointer();

    if (LIKELY(favoured)) {
        STORE(engine_lock.inside, 1);
        fence_light();
        if (LIKELY(!ACQUIRE(engine_lock.claimed)))
            return;
    }
    lock_enter_by_mutex(favoured);
}

INLINE void lock_leave(void)
{
    if (UNLIKELY(engine_lock.by_mutex)) {
        lock_leave_mutex();
        return;
    }
    RELEASE(engine_lock.inside, 0);
    fence_light();
    if (UNLIKELY(LOAD(engine_lock.claimed)))
        lock_wake_claimant();
}

/* For Godwit's own thread, whose visits never cost the application its bias. */
void lock_enter_as_progress_thread(void);

/* The same, for a thread whose work the holder may be waiting for, and so must make way for. */
static inline void lock_enter_as_worker(void)
{
    atomic_fetch_add(&engine_lock.queued, 1);
    lock_enter_as_progress_thread();
    atomic_fetch_sub(&engine_lock.queued, 1);
}

/* Favours the calling thread, which holds the lock, if the kernel offers the fence that this needs. */
void lock_favour_caller(void);

/* Another thread may want the lock, so a holder that only waits should let go. */
static inline bool lock_contested(void)
{
    return LOAD(engine_lock.claimed) || LOAD(engine_lock.queued);
}

/* A hint, for a thread that does not hold the lock. */
static inline bool lock_held_by_favoured(void)
{
    return LOAD(engine_lock.inside);
}

/* A thread other than the progress thread is held up right now. */
static inline bool lock_awaited(void)
{
    return LOAD(engine_lock.queued);
}
