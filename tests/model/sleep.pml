/* Sleep and wake between ranks: src/transport/presence.c, route_commit, transport_poll, route_await_room and the waits
 * of src/p2p/progress/wait.c. A writer sends through a ring of one cell, so the reader sleeps for want of a frame and
 * the writer for want of room. Every frame must arrive.
 *
 * FENCED is the mode for kernels that refuse membarrier. SHARED is the shared ring, where a rival may take the
 * room that the writer has just seen.
 *
 * Some fences are spare here. Those of request_wake and presence_serve_wake_requests follow a read-modify-write, and only
 * weaker machines need them. That of route_alert serves only FENCED. That of transport_poll at most saves a second
 * request_wake. */

#define THREADS 2
#define READER 0
#define WRITER 1

#ifdef SHARED
#define FRAMES 1
#define RIVAL_FRAMES 2
#else
#define FRAMES 3
#define RIVAL_FRAMES 0
#endif

#define WORDS 8
#define STAMP 0
#define CONSUMED 1
#define RESERVED 2
#define BLOCKED 3 /* the writer's */
#define ASLEEP(rank) (4 + rank)
#define WAKE_REQUESTS(rank) (6 + rank)

#define WAKE_TO_POLL 1
#define WAKE_FOR_ROOM 2

#include "memory.pml"
#include "wake.pml"

inline request_wake(rank, reason)
{
    modify(WAKE_REQUESTS(rank), memory[WAKE_REQUESTS(rank)] | reason);
#ifndef NO_DOORBELL_FENCE
    fence_full();
#endif
    wake(ASLEEP(rank))
}

/* Nobody else writes the word, so storing the same value again would only add states. */
inline presence_set_blocked(blocked)
{
    if
    :: LOAD(BLOCKED) != blocked -> store(BLOCKED, blocked)
    :: else
    fi
}

inline presence_serve_wake_requests()
{
    exchange(WAKE_REQUESTS(self), 0, seen);
    if
    :: seen & WAKE_FOR_ROOM ->
#ifndef NO_ANSWER_FENCE
        fence_full();
#endif
        if
        :: LOAD(BLOCKED) -> request_wake(WRITER, WAKE_TO_POLL)
        :: else
        fi
    :: else
    fi
}

inline presence_prepare_sleep()
{
    store(ASLEEP(self), 1);
#if defined(FENCED) && defined(NO_SLEEP_FENCE)
    skip
#elif defined(FENCED) || defined(NO_SLEEP_FENCE)
    fence_full()
#else
    fence_heavy()
#endif
}

inline route_commit()
{
#ifdef NO_COMMIT_FENCE
    seen = LOAD(ASLEEP(READER));
    store(STAMP, next);
#else
    store(STAMP, next);
    seen = LOAD(ASLEEP(READER));
#endif
#ifdef FENCED
    seen = true;
#endif
    if
    :: seen ->
#ifndef NO_ALERT_FENCE
        fence_full();
#endif
        wake(ASLEEP(READER))
    :: else
    fi
}

inline has_room()
{
#ifdef SHARED
    seen = LOAD(CONSUMED);
    room = seen == LOAD(RESERVED)
#else
    room = LOAD(CONSUMED) == next
#endif
}

inline outbox_flush()
{
    has_room();
#ifdef SHARED
    /* Where the compare-and-swap fails, claim_shared would look again and, with one cell, find no room. */
    if
    :: room ->
        d_step {
            DRAINED(self);
            next = seen;
            room = memory[RESERVED] == next;
            memory[RESERVED] = memory[RESERVED] + room
        }
    :: else
    fi;
#endif
    if
    :: room ->
        next++;
        route_commit();
        wanting = false;
        advanced = true
    :: else
    fi
}

/* Leaves `room` true where the C code publishes WORK_READY. */
inline progress_publish()
{
    room = false;
    if
    :: self == WRITER && wanting ->
        presence_set_blocked(1);
        has_room();
        if
        :: !room ->
#ifndef NO_ASK_FENCE
            fence_full();
#endif
            if
            :: !(LOAD(WAKE_REQUESTS(READER)) & WAKE_FOR_ROOM) -> request_wake(READER, WAKE_FOR_ROOM)
            :: else
            fi;
            has_room()
        :: else
        fi
    :: else
    fi
}

inline progress_poll()
{
#ifdef NO_POLL_FENCE
    seen = LOAD(WAKE_REQUESTS(self));
#endif
    if
    :: self == READER && LOAD(STAMP) == next + 1 ->
        next++;
        store(CONSUMED, next);
        wanting = false;
        advanced = true
    :: else
    fi;
#ifndef NO_POLL_FENCE
    seen = LOAD(WAKE_REQUESTS(self));
#endif
    if
    :: seen ->
        presence_serve_wake_requests();
        advanced = true
    :: else
    fi;
    if
    :: self == WRITER && wanting ->
        outbox_flush();
        if
        :: !wanting -> presence_set_blocked(0)
        :: else
        fi
    :: else
    fi
}

/* No clock: any review may wake peers, and any may find that it is time to sleep. */
inline wait_review()
{
    if
    :: progress_publish()
    :: true
    fi;
    if
    :: advanced ->
        if
        :: ready_to_sleep -> wake(ASLEEP(self))
        :: else
        fi;
        ready_to_sleep = false;
        advanced = false
    :: !advanced && !ready_to_sleep ->
        progress_publish();
        if
#ifndef NO_READY_CHECK
        :: room
#endif
        :: else ->
            presence_prepare_sleep();
            ready_to_sleep = true
        fi
    :: !advanced && !ready_to_sleep
    :: !advanced && ready_to_sleep ->
        futex_wait(ASLEEP(self), 1);
        ready_to_sleep = LOAD(ASLEEP(self))
    fi
}

inline wait()
{
    do
    :: progress_poll();
        if
        :: wanting -> wait_review()
        :: else -> break
        fi
    od;
    if
    :: ready_to_sleep -> wake(ASLEEP(self))
    :: else
    fi;
    ready_to_sleep = false;
    advanced = false
}

/* The writer computes. The waiting reader rings its progress thread once could_advance holds, and for no other
 * reason. */
inline stay_away()
{
    do
    :: wanting ->
        room || memory[WAKE_REQUESTS(self)];
        progress_poll();
        progress_publish()
    :: else -> break
    od;
    advanced = false
}

proctype rank(byte self; byte frames)
{
    byte next, seen;
    bool wanting, room, advanced, ready_to_sleep;

    do
    :: frames ->
        frames--;
        wanting = true;
        if
        :: self == WRITER ->
            outbox_flush();
            advanced = false;
            progress_publish()
        :: else
        fi;
        if
        :: wanting -> wait()
        :: wanting && self == WRITER -> stay_away()
        :: else
        fi
    :: else -> break
    od
}

/* Sends at some moment when the cell is free. Its own stores need no buffer, as the writer's are checked. */
proctype rival(byte frames)
{
    do
    :: d_step { frames && memory[RESERVED] == memory[CONSUMED]; frames--; memory[RESERVED]++ }
       d_step {
           memory[STAMP] = memory[RESERVED];
           sleeps_on[READER] = (memory[ASLEEP(READER)] -> 0 : sleeps_on[READER]);
           memory[ASLEEP(READER)] = 0
       }
    :: !frames -> break
    od
}

init
{
    atomic {
        run rank(READER, FRAMES + RIVAL_FRAMES);
        run rank(WRITER, FRAMES);
        run rival(RIVAL_FRAMES)
    }
}
