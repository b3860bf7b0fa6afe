/* The helper's bell and its stop: help_when_rung and helper_stop of src/p2p/progress/thread.c, with ring_helper of
 * src/transport/presence.c. A peer that is held up rings until its work is done; then the application stops the
 * helper, while the peer may still be ringing. The helper must do the work, and must end.
 *
 * The fence in setting `stopping` is spare here, as the exchange after it is one too. */

#define THREADS 3
#define APPLICATION 0
#define HELPER 1
#define PEER 2

#define WORDS 2
#define BELL 0
#define STOPPING 1

#define BUSY 0
#define IDLE 1

#include "memory.pml"

bool work = true, ended;

inline ring_helper()
{
    exchange(BELL, BUSY, seen);
    if
    :: seen == IDLE -> futex_wake(BELL)
    :: else
    fi
}

proctype helper(byte self)
{
    byte seen;

    do
    :: LOAD(BELL) == IDLE -> futex_wait(BELL, IDLE)
    :: else ->
        if
        :: LOAD(STOPPING) -> break
        :: else
        fi;
        mutex_lock();
        work = false;
        mutex_unlock();
#ifdef NO_IDLE_FENCE
        store(BELL, IDLE);
#else
        modify(BELL, IDLE);
#endif
#ifndef NO_SECOND_LOOK
        if
        :: LOAD(STOPPING) -> ring_helper()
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
    :: LOAD(BELL) == IDLE -> ring_helper()
    :: !work -> break
    od
}

proctype application(byte self)
{
    byte seen;

    !work;
    mutex_lock();
    modify(STOPPING, 1);
    ring_helper();
    mutex_unlock();
    ended
}

init
{
    atomic {
        memory[BELL] = IDLE;
        run application(APPLICATION);
        run helper(HELPER);
        run peer(PEER)
    }
}
