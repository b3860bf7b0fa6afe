/* Sleep and wake between ranks: src/transport/presence.c, route_commit, route_await_room and the waits of
 * src/p2p/progress/wait.c. A writer sends through a ring of one cell, so the reader sleeps for want of a frame and the
 * writer for want of room. Every frame must arrive. The ring is a pair ring, or with PRIVATE a private one. */

#define THREADS 2
#define READER 0
#define WRITER 1

#define FRAMES 2

#define WORDS 7
#define STAMP 0
#define CONSUMED 1
#define BLOCKED 2
#define ASLEEP(rank) (3 + rank)
#define WAKE_REQUESTS(rank) (5 + rank)

#include "weak.pml"

inline wake(rank)
{
    load(ASLEEP(rank), seen);
    if
    :: seen ->
        modify(ASLEEP(rank), seen, 0);
        if
        :: seen -> futex_wake(ASLEEP(rank))
        :: else
        fi
    :: else
    fi;
    seen = 0
}

inline request_wake(rank)
{
    modify(WAKE_REQUESTS(rank), seen, 1);
#ifndef NO_REQUEST_FENCE
    fence_full();
#endif
    wake(rank)
}

inline presence_prepare_sleep()
{
    store(ASLEEP(self), 1);
#ifndef NO_SLEEP_FENCE
    fence_full();
#endif
#if defined(PRIVATE) && !defined(NO_TRANSIT_TIME)
    /* Time passes, in which the writer's stores arrive and this one's reaches the writer. */
    if
    :: self == READER ->
        d_step { DRAINED(WRITER); catch_up(WRITER) }
        d_step { catch_up(READER) }
    :: else
    fi
#endif
}

inline route_commit()
{
    release(STAMP, next);
#if !defined(PRIVATE) && !defined(NO_ALERT_FENCE)
    fence_full();
#endif
    wake(READER)
}

inline presence_ask_for_room()
{
    load(BLOCKED, seen);
    if
    :: !seen -> modify(BLOCKED, seen, 1); request_wake(READER)
    :: else -> seen = 0
    fi
}

inline progress_poll()
{
    if
    :: self == READER ->
        acquire(STAMP, seen);
        if
        :: seen == next + 1 -> next++; release(CONSUMED, next); advanced = true
        :: else
        fi
    :: else
    fi;
    load(WAKE_REQUESTS(self), seen);
    if
    :: seen ->
        modify(WAKE_REQUESTS(self), seen, 0);
        advanced = true;
        if
        :: self == READER ->
            load(BLOCKED, seen);
            if
            :: seen -> modify(BLOCKED, seen, 0); request_wake(WRITER)
            :: else
            fi
        :: else
        fi
    :: else
    fi;
    if
    :: self == WRITER ->
        acquire(CONSUMED, seen);
        if
        :: seen == next -> next++; route_commit(); advanced = true
        :: else
        fi
    :: else
    fi;
    seen = 0
}

/* No clock: any review may find that it is time to sleep. */
inline wait_review()
{
    if
    :: advanced ->
        if
        :: ready_to_sleep -> wake(self)
        :: else
        fi;
        ready_to_sleep = false;
        advanced = false
    :: !advanced && !ready_to_sleep ->
#ifndef NO_ASKING
        if
        :: self == WRITER -> presence_ask_for_room()
        :: else
        fi;
#endif
        presence_prepare_sleep();
        ready_to_sleep = true
    :: !advanced && !ready_to_sleep
    :: !advanced && ready_to_sleep ->
        futex_wait(ASLEEP(self), 1);
        load(ASLEEP(self), ready_to_sleep)
    fi
}

proctype rank(byte self)
{
    byte next, seen;
    bool advanced, ready_to_sleep;

    do
    :: progress_poll();
        if
        :: next < FRAMES -> wait_review()
        :: else -> break
        fi
    od
}

init
{
    atomic {
        run rank(READER);
        run rank(WRITER)
    }
}
