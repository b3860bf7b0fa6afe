/* The progress thread's doorbell and its stop: run_when_woken and progress_thread_stop of src/p2p/progress/thread.c,
 * with wake_progress_thread of src/transport/presence.c. A peer that is held up rings until its work is done; then the
 * application stops the progress thread, while the peer may still be ringing. The progress thread must do the work, and
 * must end.
 *
 * The fence in setting `stopping` is spare here, as the exchange after it is one too. */

#define THREADS 3
#define APPLICATION 0
#define PROGRESS_THREAD 1
#define PEER 2

#define WORDS 2
#define DOORBELL 0
#define STOPPING 1

#define BUSY 0
#define IDLE 1

#include "memory.pml"

bool work = true, ended;

inline wake_progress_thread()
{
    exchange(DOORBELL, BUSY, seen);
    if
    :: seen == IDLE -> futex_wake(DOORBELL)
    :: else
    fi
}

proctype progress_thread(byte self)
{
    byte seen;

    do
    :: LOAD(DOORBELL) == IDLE -> futex_wait(DOORBELL, IDLE)
    :: else ->
        if
        :: LOAD(STOPPING) -> break
        :: else
        fi;
        mutex_lock();
        work = false;
        mutex_unlock();
#ifdef NO_IDLE_FENCE
        store(DOORBELL, IDLE);
#else
        modify(DOORBELL, IDLE);
#endif
#ifndef NO_SECOND_LOOK
        if
        :: LOAD(STOPPING) -> wake_progress_thread()
        :: else
        fi
#endif
    od;
    ended = true
}

/* It rings for as long as there is work, and may go on for a while, having looked too early. */
proctype peer(byte self)
{
    byte seen;

    do
    :: LOAD(DOORBELL) == IDLE -> wake_progress_thread()
    :: !work -> break
    od
}

proctype application(byte self)
{
    byte seen;

    !work;
    mutex_lock();
    modify(STOPPING, 1);
    wake_progress_thread();
    mutex_unlock();
    ended
}

init
{
    atomic {
        memory[DOORBELL] = IDLE;
        run application(APPLICATION);
        run progress_thread(PROGRESS_THREAD);
        run peer(PEER)
    }
}
