/* One turn of the engine: take in frames, then do the deferred work. */
#pragma once

#include "base/lock.h"
#include "p2p/protocol/receive.h"

bool progress_run_deferred(void);
unsigned progress_publish_deferred(unsigned work);

/* False if nothing advanced. */
INLINE bool progress_poll(void)
{
    bool advanced = transport_poll(receive_frame);

    return UNLIKELY(progress.has_deferred) ? progress_run_deferred() || advanced : advanced;
}

/* Leaves word of this process's work, for peers to see while it is away or asleep. */
INLINE unsigned progress_publish(void)
{
    unsigned work = message_is_expected() || progress.transfers ? WORK_EXPECTED : 0;

    if (UNLIKELY(urged_routes))
        presence_flag_urged();
    if (UNLIKELY(progress.has_deferred))
        return progress_publish_deferred(work);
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
