#include "p2p/core/news.h"

#include "base/futex.h"
#include "transport/presence.h"

struct news news;

OUT_OF_LINE void news_publish(void)
{
    news.awaited = false;
    atomic_fetch_add(&news.edition, 1);
    if (atomic_load(&news.sleepers))
        futex_wake(&news.edition);
    presence_wake_self();
}

void news_sleep(unsigned edition, int64_t limit)
{
    atomic_fetch_add(&news.sleepers, 1);
    if (atomic_load(&news.edition) == edition)
        futex_wait(&news.edition, edition, limit);
    atomic_fetch_sub(&news.sleepers, 1);
}
