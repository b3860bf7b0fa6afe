/* The biased lock of src/base/lock.[ch], from before any thread is favoured until after the bias has ended. Three
 * threads take it any number of times. At most one holds it, each holder sees what the last one wrote, and none is
 * left stuck.
 *
 * A light fence only binds the compiler, so taking one out moves the load ahead of the store. */

#define THREADS 3
#define FIRST 0
#define SECOND 1
#define PROGRESS_THREAD 2

#define WORDS 5
#define FAVOURED 0 /* whether FIRST is */
#define INSIDE 1
#define CLAIMED 2
#define BY_MUTEX 3
#define ENGINE 4 /* stands for all that the lock guards */

#include "memory.pml"

#define VISITS_TO_END_BIAS 2

byte visits;

/* Known to the checker alone. */
bool held;
byte last_holder;

inline claim()
{
    store(CLAIMED, 1);
#ifdef NO_CLAIM_FENCE
    fence_full();
#else
    fence_heavy();
#endif
    do
    :: LOAD(INSIDE) -> futex_wait(INSIDE, 1)
    :: else -> break
    od
}

inline lock_enter_by_mutex()
{
    mutex_lock();
    if
    :: LOAD(FAVOURED) && self != FIRST ->
        claim();
        visits++;
        if
        :: visits == VISITS_TO_END_BIAS -> store(FAVOURED, 0)
        :: else
        fi
    :: else
    fi;
    store(BY_MUTEX, 1)
}

inline lock_enter()
{
    if
    :: LOAD(FAVOURED) && self == FIRST ->
#ifdef NO_ENTER_FENCE
        claimed = LOAD(CLAIMED);
        store(INSIDE, 1);
#else
        store(INSIDE, 1);
        claimed = LOAD(CLAIMED);
#endif
        if
        :: claimed ->
            store(INSIDE, 0);
            futex_wake(INSIDE);
            lock_enter_by_mutex()
        :: else
        fi
    :: else -> lock_enter_by_mutex()
    fi
}

inline lock_enter_as_progress_thread()
{
    mutex_lock();
    if
    :: LOAD(FAVOURED) -> claim()
    :: else
    fi;
    store(BY_MUTEX, 1)
}

inline lock_leave()
{
    if
    :: LOAD(BY_MUTEX) ->
        store(BY_MUTEX, 0);
        if
        :: LOAD(FAVOURED) -> store(CLAIMED, 0)
        :: else
        fi;
        mutex_unlock()
    :: else ->
#ifdef NO_LEAVE_FENCE
        claimed = LOAD(CLAIMED);
        store(INSIDE, 0);
#else
        store(INSIDE, 0);
        claimed = LOAD(CLAIMED);
#endif
        if
        :: claimed -> futex_wake(INSIDE)
        :: else
        fi
    fi
}

inline lock_favour_caller()
{
    if
    :: !visits && !LOAD(FAVOURED) -> store(FAVOURED, 1)
    :: else
    fi
}

proctype thread(byte self)
{
    bool claimed;

    do
    :: true ->
        if
        :: self == PROGRESS_THREAD -> lock_enter_as_progress_thread()
        :: else -> lock_enter()
        fi;
        d_step { assert(!held && LOAD(ENGINE) == last_holder); held = true; last_holder = self }
        store(ENGINE, self);
        if
        :: self == FIRST -> lock_favour_caller()
        :: true
        fi;
        held = false;
        lock_leave()
    :: break
    od
}

init
{
    atomic {
        memory[CLAIMED] = 1;
        run thread(FIRST);
        run thread(SECOND);
        run thread(PROGRESS_THREAD)
    }
}
