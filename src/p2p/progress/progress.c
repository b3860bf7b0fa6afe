#include "p2p/progress/progress.h"

#include "base/clock.h"
#include "p2p/core/alarm.h"
#include "p2p/protocol/remote_read.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/outbox.h"

OUT_OF_LINE bool progress_run_deferred(void)
{
    bool advanced = rendezvous_decide();

    STORE(progress.deferred_passes, LOAD(progress.deferred_passes) + 1);
    advanced |= remote_reads_retry();
    if (UNLIKELY(matcher.holds_receives))
        advanced |= matcher.calls->release();
    advanced |= outbox_flush();
    advanced |= tasks_run(&progress.tasks);
    progress.has_deferred = rendezvous_undecided() || remote_reads_wait() || outbox_busy() ||
                            !list_empty(&progress.tasks) || matcher.receives;
    return advanced;
}

OUT_OF_LINE unsigned progress_publish_deferred(unsigned work)
{
    bool ready = outbox_await_room() || rendezvous_undecided() || remote_reads_wait() || !list_empty(&progress.tasks);

    progress.published = work | (ready ? WORK_READY : 0) | (outbox_busy() || matcher.receives ? WORK_EXPECTED : 0);
    presence_set_work(progress.published);
    if (ready)
        presence_flag_self();
    /* A peer on another node cannot see that. An alarm that goes off from here on finds the work. */
    if (ready && transport_needs_watching() && !LOAD(progress.waiters))
        alarm_set(clock_now() + MILLISECOND);
    return progress.published;
}
