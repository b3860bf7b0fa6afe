/* The machine under the models of one process's threads: shared words, a store buffer for each thread, fences and futexes.
 *
 * A store enters its thread's buffer, which drains in order at any later time. A load sees the thread's own latest
 * store, or else memory. That is x86's ordering, and the only reordering that these protocols' fences are there to
 * stop; the rest is left to acquire and release. Read-modify-writes, mutexes and system calls drain the caller.
 *
 * No sleep has a time limit, so a lost wake-up leaves a thread stuck, which spin reports as an invalid end state.
 *
 * A model defines THREADS and WORDS first. Each thread has its number in `self`. To try one by hand:
 *
 *     spin -DNO_CLAIM_FENCE -run lock.pml && spin -DNO_CLAIM_FENCE -t -p lock.pml */

#define DEPTH 3

byte memory[WORDS];
chan buffer[THREADS] = [DEPTH] of {byte, byte};

/* How many stores to each word a thread's buffer holds, and the latest of them. */
byte pending[THREADS * WORDS], latest[THREADS * WORDS];

/* One more than the word that a thread sleeps on. */
byte sleeps_on[THREADS];

hidden byte drained_word, drained_value, woken;

#define AT(word) (self * WORDS + (word))
#define LOAD(word) (pending[AT(word)] -> latest[AT(word)] : memory[word])
#define DRAINED(thread) (len(buffer[thread]) == 0)

inline store(word, value)
{
    d_step {
        buffer[self] ! word, value;
        latest[AT(word)] = value;
        pending[AT(word)]++
    }
}

inline drain_one(self)
{
    buffer[self] ? drained_word, drained_value;
    memory[drained_word] = drained_value;
    pending[AT(drained_word)]--;
    latest[AT(drained_word)] = (pending[AT(drained_word)] -> latest[AT(drained_word)] : 0)
}

active [THREADS] proctype drain()
{
end:
    do
    :: d_step { drain_one(_pid) }
    od
}

inline fence_full()
{
    DRAINED(self)
}

/* membarrier interrupts the other threads one after another. */
inline fence_heavy()
{
    fence_full();
    DRAINED(0);
    DRAINED(1);
    DRAINED(THREADS - 1)
}

#if THREADS > 3
#error "fence_heavy reaches three threads"
#endif

inline modify(word, value)
{
    d_step { DRAINED(self); memory[word] = value }
}

inline exchange(word, value, old)
{
    d_step { DRAINED(self); old = memory[word]; memory[word] = value }
}

/* It may also return for no reason, which covers signals and time limits without relying on them. */
inline futex_wait(word, value)
{
    if
    :: d_step { DRAINED(self); sleeps_on[self] = (memory[word] == value -> word + 1 : 0) }
       sleeps_on[self] == 0
    :: DRAINED(self)
    fi
}

inline futex_wake(word)
{
    d_step {
        DRAINED(self);
        for (woken : 0 .. THREADS - 1) {
            sleeps_on[woken] = (sleeps_on[woken] == word + 1 -> 0 : sleeps_on[woken])
        }
        skip
    }
}

bool mutex;

inline mutex_lock()
{
    d_step { DRAINED(self) && !mutex; mutex = true }
}

inline mutex_unlock()
{
    d_step { DRAINED(self); mutex = false }
}
