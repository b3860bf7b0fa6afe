/* One turn of the engine: take in frames, then do the chores. Waits, tests and the helper all call it. */
#pragma once

#include "base/lock.h"
#include "p2p/protocol/receive.h"

bool progress_do_chores(void);
unsigned progress_publish_chores(unsigned work);

/* False if nothing advanced. */
INLINE bool progress_poll(void)
{
    bool advanced = transport_poll(receive_frame);

    return UNLIKELY(progress.chores) ? progress_do_chores() || advanced : advanced;
}

/* Leaves word of this process's work, for peers to see while it is away or asleep. */
INLINE unsigned progress_publish(void)
{
    unsigned work = message_is_expected() || progress.transfers ? WORK_EXPECTED : 0;

    if (UNLIKELY(progress.chores))
        return progress_publish_chores(work);
    if (work != progress.published)
        presence_set_work(progress.published = work);
    return work;
}

/* The one way out of the engine, for a thread that is not waiting in it. */
INLINE void engine_unlock(void)
{
    progress_publish();
    lock_leave();
}
