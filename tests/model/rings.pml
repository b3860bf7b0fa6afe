/* One pair's frames, as they move between its pair ring and a private one: src/transport/shm/write.c and read.c. Each
 * must arrive, whole and in order. A ring has one cell here, and stamps wrap at once, so an old one soon looks new. */

#define THREADS 2
#define READER 0
#define WRITER 1

#define FRAMES 4
#define PAIR 0
#define PRIVATE 1
#define MOVE 9

#define WORDS 8
#define STAMP(ring) (ring)
#define CONTENT(ring) (2 + ring)
#define CONSUMED 4
#define ANNOUNCED 5
#define OFFERED 6
#define RECALLED 7

#define STAMP_OF(frame) (1 + (frame) % 3)

#include "weak.pml"

inline commit(content)
{
    store(CONTENT(ring), content);
#ifdef NO_STAMP_RELEASE
    store(STAMP(ring), STAMP_OF(next));
#else
    release(STAMP(ring), STAMP_OF(next));
#endif
    next++;
    if
    :: ring == PAIR ->
#ifndef NO_ANNOUNCE_FENCE
        fence_full();
#endif
        load(ANNOUNCED, seen);
        if
        :: !seen -> modify(ANNOUNCED, seen, 1)
        :: else
        fi
    :: else
    fi;
    seen = 0
}

inline await_cell()
{
    d_step { memory[CONSUMED] == next; catch_up(self) }
}

proctype writer(byte self)
{
    byte ring, next, sent, seen;

    do
    :: sent < FRAMES ->
        await_cell();
        if
        :: ring == PAIR && memory[OFFERED] ->
            modify(OFFERED, seen, 0);
            commit(MOVE);
            ring = PRIVATE
        :: ring == PRIVATE && memory[RECALLED] ->
            modify(RECALLED, seen, 0);
#ifndef NO_PAIR_CLEAR
            store(STAMP(PAIR), 0);
#endif
            commit(MOVE);
            ring = PAIR
        :: sent++; commit(sent)
        fi
    :: else -> break
    od
}

inline look()
{
#ifdef NO_STAMP_ACQUIRE
    load(STAMP(ring), seen);
#else
    acquire(STAMP(ring), seen);
#endif
    found = seen == STAMP_OF(next);
    seen = 0
}

inline take()
{
#ifdef NO_CONSUMED_RELEASE
    store(CONSUMED, next + 1);
#endif
    load(CONTENT(ring), seen);
    next++;
    if
    :: seen == MOVE && ring == PRIVATE ->
#ifndef NO_PRIVATE_CLEAR
        store(STAMP(PRIVATE), 0);
#endif
        modify(OFFERED, seen, 1);
        ring = PAIR
    :: seen == MOVE && ring == PAIR -> ring = PRIVATE
    :: else -> taken++; assert(seen == taken)
    fi;
#ifndef NO_CONSUMED_RELEASE
    release(CONSUMED, next);
#endif
    seen = 0;
    found = false
}

/* It polls only when that could find something, so a frame that is never announced leaves it stuck. */
proctype reader(byte self)
{
    byte ring, next, taken, seen, recalls;
    bool found;

    do
    :: taken == FRAMES -> break
    :: taken < FRAMES && ring == PRIVATE && recalls < 2 -> recalls++; modify(RECALLED, seen, 1); seen = 0
    :: taken < FRAMES && (memory[ANNOUNCED] || ring == PRIVATE && memory[STAMP(PRIVATE)] == STAMP_OF(next)) ->
        look();
        if
        :: !found ->
            modify(ANNOUNCED, seen, 0);
#ifndef NO_STRIKE_FENCE
            fence_full();
#endif
            look();
            if
            :: found -> modify(ANNOUNCED, seen, 1)
            :: else
            fi
        :: else
        fi;
        if
        :: found -> take()
        :: else
        fi
    od
}

init
{
    atomic {
        memory[OFFERED] = 1;
        run reader(READER);
        run writer(WRITER)
    }
}
