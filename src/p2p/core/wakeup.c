#include "p2p/core/wakeup.h"

#include "base/futex.h"
#include "transport/presence.h"

struct wakeup wakeup;

OUT_OF_LINE void wakeup_publish(void)
{
    wakeup.awaited = false;
    atomic_fetch_add(&wakeup.generation, 1);
    if (atomic_load(&wakeup.sleepers))
        futex_wake(&wakeup.generation);
    presence_wake_self();
}

void wakeup_sleep(unsigned generation, int64_t limit)
{
    atomic_fetch_add(&wakeup.sleepers, 1);
    if (atomic_load(&wakeup.generation) == generation)
        futex_wait(&wakeup.generation, generation, limit);
    atomic_fetch_sub(&wakeup.sleepers, 1);
}
