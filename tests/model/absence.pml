/* Flagging a rank that may need help: route_urge, presence_flag_urged and look_at_flagged of src/transport/presence.c.
 * Flags are left from an earlier frame. Two waiters strike them off, while a writer sends an urgent frame that the
 * absent reader does not take. In the end both flags must be set, or no later waiter would find it. */

#define THREADS 3
#define WRITER 2

#define WORDS 3
#define URGENT 0
#define URGING 1  /* the writer, in the reader's set */
#define FLAGGED 2 /* the reader, in the node's */

#include "weak.pml"

byte ended;

inline add(word)
{
    load(word, seen);
    if
    :: !seen ->
        modify(word, seen, 1);
#ifndef NO_ADD_FENCE
        fence_full()
#endif
    :: else
    fi
}

inline remove(word)
{
    modify(word, seen, 0);
#ifndef NO_REMOVE_FENCE
    fence_full()
#endif
}

inline has_urgent_frame()
{
    load(URGING, found);
    if
    :: found ->
        load(URGENT, found);
        if
        :: !found ->
            remove(URGING);
            load(URGENT, found);
            if
            :: found -> add(URGING); add(FLAGGED)
            :: else
            fi
        :: else
        fi
    :: else
    fi
}

proctype waiter(byte self)
{
    byte seen;
    bool found;

    has_urgent_frame();
    if
    :: !found ->
        remove(FLAGGED);
#ifndef NO_SECOND_LOOK
        has_urgent_frame();
#endif
        if
        :: found -> add(FLAGGED)
        :: else
        fi
    :: else
    fi;
    ended++
}

proctype writer(byte self)
{
    byte seen;

    store(URGENT, 1);
#ifndef NO_URGE_FENCE
    fence_full();
#endif
    add(URGING);
    add(FLAGGED);
    ended++
}

init
{
    d_step {
        memory[URGING] = 1;
        memory[FLAGGED] = 1;
        catch_up(0);
        catch_up(1);
        catch_up(WRITER)
    }
    atomic {
        run waiter(0);
        run waiter(1);
        run writer(WRITER)
    }
    ended == THREADS;
    assert(memory[URGING] && memory[FLAGGED])
}
