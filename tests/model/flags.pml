/* A window's lock, held by flags (src/rma/remote_lock.c) or through its queue (src/rma/lock.c). Two origins on other
 * nodes and a claimant on the target's node each take it once, shared or exclusive. An origin that meets a conflict tries
 * again, or has the server queue its claim. Claims that conflict are never held together, and none is left waiting.
 *
 * The adapter reads and writes memory itself, a byte at a time. An origin awaits the answer to each message, so here it
 * takes the server's steps. The latch guards the word and the queue, which are therefore plain. The bypass is left out. */

#define THREADS 2
#define NEIGHBOR 0
#define SERVER 1

/* Claimants 0 and 1 are the origins, and those words are their flags. */
#define WORDS 3
#define SUMMARY 2
#define LOCAL 2

#include "weak.pml"

#define SHARED 1
#define EXCLUSIVE 2
#define EDITING 4
#define QUEUED 8

#define WRITING 8
#define WEIGHT(kinds) ((kinds) & EXCLUSIVE -> WRITING : (kinds) & SHARED)
#define IS_FREE(kind) ((kind) == SHARED -> holders + flagged < WRITING : holders + flagged == 0)

bool latch, serving;
byte holders, flagged; /* the lock's word, and what the flags add to it during an edit */
chan waiting = [3] of {byte};
byte kinds[3];
bool granted[3];

hidden byte first;

/* Known to the checker alone. */
byte inside;

inline hold(who)
{
    d_step { assert(kinds[who] == SHARED -> inside < WRITING : inside == 0); inside = inside + WEIGHT(kinds[who]) }
    inside = inside - WEIGHT(kinds[who])
}

inline edit_begin()
{
    d_step { !latch; latch = true; catch_up(self) }
    store(SUMMARY, known[AT(self, SUMMARY)] & QUEUED | EDITING | EXCLUSIVE);
#ifndef NO_FLAGS_FENCE
    fence_full();
#endif
    load(0, seen);
    load(1, flagged);
    d_step { flagged = WEIGHT(seen | flagged); seen = 0 }
}

inline edit_end()
{
    release(SUMMARY, (len(waiting) -> QUEUED | EXCLUSIVE : (holders >= WRITING -> EXCLUSIVE : (holders -> SHARED : 0))));
    d_step {
        DRAINED(self);
        latch = false;
        flagged = 0;
        /* The next edit catches up, so forgetting merges states and loses none. */
        for (each : 0 .. WORDS - 1) {
            known[AT(self, each)] = 0
        }
        skip
    }
}

inline claim_in_queue(who)
{
    edit_begin();
    d_step {
        if
        :: len(waiting) == 0 && IS_FREE(kinds[who]) -> holders = holders + WEIGHT(kinds[who]); granted[who] = true
        :: else -> waiting ! who
        fi
    }
    edit_end()
}

inline release_to_queue(kind)
{
    edit_begin();
    d_step {
        holders = holders - WEIGHT(kind);
        do
        :: len(waiting) ->
            waiting ? <first>;
            if
            :: IS_FREE(kinds[first]) -> waiting ? first; holders = holders + WEIGHT(kinds[first]); granted[first] = true
            :: else -> break
            fi
        :: else -> break
        od;
        skip
    }
    edit_end()
}

inline server_begin()
{
    d_step { !serving; serving = true }
}

inline flags_read()
{
    if
    :: seen = memory[1 - me]; seen = seen | memory[SUMMARY]
    :: seen = memory[SUMMARY]; seen = seen | memory[1 - me]
    fi
}

inline remote_lock_release()
{
#if defined(NO_LOOK)
    memory[me] = 0;
#elif defined(LOOK_PASSES_CLEAR)
    seen = memory[SUMMARY];
    memory[me] = 0;
#else
    memory[me] = 0;
    seen = memory[SUMMARY];
#endif
    if
    :: d_step { seen & (EDITING | QUEUED); seen = 0 }
        server_begin();
        store(me, 0);
        release_to_queue(0);
        serving = false
    :: d_step { !(seen & (EDITING | QUEUED)); seen = 0 }
    fi
}

proctype origin(byte me, self)
{
    byte seen;

    do
    ::
#ifdef READ_PASSES_CLAIM
        flags_read();
        memory[me] = kinds[me];
#else
        memory[me] = kinds[me];
        flags_read();
#endif
        if
        :: !(seen & EXCLUSIVE) && (!(seen & SHARED) || kinds[me] == SHARED) ->
            hold(me);
            remote_lock_release();
            break
        :: else -> remote_lock_release()
        fi
    :: server_begin();
        claim_in_queue(me);
        serving = false;
        granted[me];
        hold(me);
        server_begin();
        release_to_queue(kinds[me]);
        serving = false;
        break
    od
}

proctype neighbor(byte self)
{
    byte seen;

    claim_in_queue(LOCAL);
    granted[LOCAL];
    hold(LOCAL);
    release_to_queue(kinds[LOCAL])
}

init
{
    atomic {
        /* The origins are alike, so one order of their kinds is enough. */
        if
        :: kinds[0] = SHARED; kinds[1] = SHARED
        :: kinds[0] = SHARED; kinds[1] = EXCLUSIVE
        :: kinds[0] = EXCLUSIVE; kinds[1] = EXCLUSIVE
        fi;
        if
        :: kinds[LOCAL] = SHARED
        :: kinds[LOCAL] = EXCLUSIVE
        fi;
        run origin(0, SERVER);
        run origin(1, SERVER);
        run neighbor(NEIGHBOR)
    }
}
