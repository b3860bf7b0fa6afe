/* Spinning on a word that a node's ranks share. */
#pragma once

#include "p2p/progress/progress.h"

#include <sched.h>

/* Whoever is in the way only computes, for a bounded time, but may have lost its core. */
static inline void await_change(atomic_uint *word, unsigned value)
{
    enum { SPINS = 256 };

    for (int spins = progress.oversubscribed ? SPINS : 0; atomic_load(word) == value; spins += spins < SPINS)
        if (spins < SPINS)
            cpu_relax();
        else
            sched_yield();
}

static inline void latch_take(atomic_uint *latch)
{
    while (atomic_exchange(latch, true))
        await_change(latch, true);
}
