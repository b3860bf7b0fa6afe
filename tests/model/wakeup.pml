/* Waits among the threads of one rank: p2p/core/wakeup.[ch], and watch, follow and wait_end of wait.[ch]. Two threads
 * wait for a frame each, and whichever polls takes the frames of both. The peer may hold back the second frame until
 * the first has ended its wait, so one blocked thread must not stop the other. Or it never sends the second, and
 * plays a third thread of this rank, which cancels that receive.
 *
 * The engine lock is a plain mutex here, as lock.pml allows. What it guards is in plain variables. */

#define THREADS 3
#define PEER 2

#define WORDS 4
#define STAMP 0
#define ASLEEP 1
#define GENERATION 2
#define SLEEPERS 3

#include "memory.pml"

/* The presence_wake of src/transport/presence.c. */
inline wake(asleep)
{
    if
    :: LOAD(asleep) ->
        exchange(asleep, 0, seen);
        if
        :: seen -> futex_wake(asleep)
        :: else
        fi
    :: else
    fi
}

byte taken, returned;
bool cancelled, awaited, watched;

#define DONE (taken > self || self == 1 && cancelled)

inline wakeup_announce()
{
    if
    :: awaited ->
        awaited = false;
#ifdef NO_GENERATION_FENCE
        seen = LOAD(GENERATION) + 1;
        store(GENERATION, seen);
#else
        modify(GENERATION, memory[GENERATION] + 1);
#endif
        if
        :: LOAD(SLEEPERS) -> futex_wake(GENERATION)
        :: else
        fi;
#ifndef NO_WATCHER_WAKE
        wake(ASLEEP)
#endif
    :: else
    fi
}

inline wakeup_subscribe()
{
    awaited = true;
    generation = LOAD(GENERATION)
}

/* The fence in counting itself in is spare here, as the futex call is one too. */
inline follow()
{
    wakeup_subscribe();
    mutex_unlock();
    modify(SLEEPERS, memory[SLEEPERS] + 1);
    do
    :: LOAD(GENERATION) == generation -> futex_wait(GENERATION, generation)
    :: else -> break
    od;
    modify(SLEEPERS, memory[SLEEPERS] - 1);
    mutex_lock()
}

inline watch()
{
    awaited = true;
    watched = true;
    mutex_unlock();
    if
    :: ready_to_sleep ->
        futex_wait(ASLEEP, 1);
        ready_to_sleep = LOAD(ASLEEP)
    :: else
    fi;
    mutex_lock();
    watched = false
}

inline progress_poll()
{
    if
    :: LOAD(STAMP) > taken ->
        taken++;
        advanced = true;
#ifndef NO_FINISH_WAKEUP
        wakeup_announce()
#endif
    :: else
    fi
}

inline stop_sleeping()
{
    if
    :: ready_to_sleep -> wake(ASLEEP)
    :: else
    fi;
    ready_to_sleep = false;
    advanced = false
}

inline wait_review()
{
    if
    :: advanced ->
        stop_sleeping();
        if
        :: mutex_unlock(); mutex_lock()
        :: true
        fi
    :: !advanced && watched -> follow()
    :: !advanced && !watched && !ready_to_sleep ->
        store(ASLEEP, 1);
        fence_heavy(); /* stands for the time allowed to stores in transit: see sleep.pml */
        ready_to_sleep = true
    :: !advanced && !watched -> watch()
    fi
}

proctype waiter(byte self)
{
    byte generation, seen;
    bool advanced, ready_to_sleep;

    mutex_lock();
    if
    :: !DONE ->
        do
        :: progress_poll();
            if
            :: DONE -> break
            :: else -> wait_review()
            fi
        od;
        stop_sleeping();
#ifndef NO_END_WAKEUP
        wakeup_announce()
#endif
    :: else
    fi;
    mutex_unlock();
    returned++
}

proctype peer(byte self)
{
    byte seen;

    store(STAMP, 1);
    wake(ASLEEP);
    if
    :: true -> returned
    :: true
    fi;
    if
    :: true ->
        store(STAMP, 2);
        wake(ASLEEP)
    :: true ->
        mutex_lock();
        cancelled = true;
        wakeup_announce();
        mutex_unlock()
    fi
}

init
{
    atomic {
        run waiter(0);
        run waiter(1);
        run peer(PEER)
    }
}
