/* A machine that orders as little as Arm does, for the protocols between ranks. What holds on it holds on x86.
 *
 * Stores to different words reach memory in any order, and a load may give what its thread saw of the word earlier.
 * A release waits for the thread's earlier stores. An acquire that sees memory brings later loads up to date. A
 * read-modify-write is both, but no fence: a later load may still come before its store.
 *
 * No sleep has a time limit, so a lost wake-up leaves a thread stuck, which spin reports as an invalid end state.
 * A model defines THREADS and WORDS first. Each thread has its number in `self`. */

byte memory[WORDS];
byte known[THREADS * WORDS];  /* what each thread last saw or stored */
bool pending[THREADS * WORDS]; /* that has yet to reach memory */
byte pending_count[THREADS];
byte sleeps_on[THREADS]; /* one more than the word */

hidden byte each;

#define AT(thread, word) ((thread) * WORDS + (word))
#define DRAINED(thread) (pending_count[thread] == 0)

active [THREADS * WORDS] proctype drain()
{
end:
    do
    :: d_step { pending[_pid]; memory[_pid % WORDS] = known[_pid]; pending[_pid] = false; pending_count[_pid / WORDS]-- }
    od
}

inline catch_up(thread)
{
    for (each : 0 .. WORDS - 1) {
        known[AT(thread, each)] = (pending[AT(thread, each)] -> known[AT(thread, each)] : memory[each])
    }
    skip
}

inline store(word, value)
{
    d_step { !pending[AT(self, word)]; known[AT(self, word)] = value; pending[AT(self, word)] = true; pending_count[self]++ }
}

inline release(word, value)
{
    d_step { DRAINED(self); known[AT(self, word)] = value; pending[AT(self, word)] = true; pending_count[self]++ }
}

inline load(word, into)
{
    if
    :: into = known[AT(self, word)]
    :: d_step { !pending[AT(self, word)]; known[AT(self, word)] = memory[word]; into = memory[word] }
    fi
}

inline acquire(word, into)
{
    if
    :: into = known[AT(self, word)]
    :: d_step { !pending[AT(self, word)]; catch_up(self); into = memory[word] }
    fi
}

inline fence_full()
{
    d_step { DRAINED(self); catch_up(self) }
}

/* A load-exclusive and a store-exclusive. `value` may use `old`. */
inline modify(word, old, value)
{
    do
    :: d_step { DRAINED(self); catch_up(self); old = memory[word] }
       if
       :: d_step { memory[word] == old; memory[word] = value; known[AT(self, word)] = memory[word] }
          break
       :: else
       fi
    od;
    skip
}

/* It may also return for no reason, which covers signals and time limits without relying on them. */
inline futex_wait(word, value)
{
    if
    :: d_step { DRAINED(self); sleeps_on[self] = (memory[word] == value -> word + 1 : 0) }
       sleeps_on[self] == 0
    :: true
    fi;
    fence_full()
}

inline futex_wake(word)
{
    d_step {
        DRAINED(self);
        for (each : 0 .. THREADS - 1) {
            sleeps_on[each] = (sleeps_on[each] == word + 1 -> 0 : sleeps_on[each])
        }
        skip
    }
}
