/* How a waiting thread, which has let go of the lock, hears that another thread has changed what it waits for. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

extern struct wakeup {
    bool awaited;           /* some thread has let go of the lock since the last generation */
    atomic_uint generation; /* a futex word */
    atomic_uint sleepers;   /* on that word */
} wakeup;

void wakeup_publish(void);

/* Follows every change that could end a wait. */
INLINE void wakeup_announce(void)
{
    if (UNLIKELY(wakeup.awaited))
        wakeup_publish();
}

/* Call it before letting go of the lock. Any change after that ends the generation that it returns. */
static inline unsigned wakeup_subscribe(void)
{
    wakeup.awaited = true;
    return LOAD(wakeup.generation);
}

/* Without the lock, sleeps until that generation has ended, or for that many nanoseconds. */
void wakeup_sleep(unsigned generation, int64_t limit);
