/* How a waiting thread, which has let go of the lock, hears that another thread has changed what it waits for. */
#pragma once

#include "base/atomic.h"
#include "base/compiler.h"

extern struct news {
    bool awaited;         /* some thread has let go of the lock since the last edition */
    atomic_uint edition;  /* a futex word */
    atomic_uint sleepers; /* on that word */
} news;

void news_publish(void);

/* Follows every change that could end a wait. */
INLINE void news_announce(void)
{
    if (UNLIKELY(news.awaited))
        news_publish();
}

/* Call it before letting go of the lock. Any change after that ends the edition that it returns. */
static inline unsigned news_subscribe(void)
{
    news.awaited = true;
    return LOAD(news.edition);
}

/* Without the lock, sleeps until that edition has ended, or for that many nanoseconds. */
void news_sleep(unsigned edition, int64_t limit);
