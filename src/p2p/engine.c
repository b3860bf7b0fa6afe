#include "p2p/engine.h"

#include "base/error.h"
#include "boot/boot.h"
#include "p2p/admit.h"
#include "p2p/agreement.h"
#include "p2p/helper.h"
#include "p2p/outbox.h"
#include "p2p/receive.h"
#include "p2p/wait.h"

static const struct frame_sink sink = {admit_frame, receive_frame};
static int openings;

static int meet_others(void)
{
    TRY(transport_prepare());
    if (job.size == 1)
        return OK;
    TRY(agreement_offer());
    TRY(boot_fence());
    return agreement_check();
}

int engine_open(void)
{
    if (openings++)
        return OK;
    TRY(settings_load());
    TRY(boot_open());
    error_identify(job.rank);
    if (job.rank == 0)
        settings_warn_of_unknown();
    TRY(meet_others());
    TRY(transport_open(&sink));
    progress.crowded = segment_crowded();
    processes_add(job.size);
    request_open();
    return helper_start();
}

bool engine_settled(void)
{
    coalesce_end_bursts();
    return !progress.transfers && outbox_settled();
}

void engine_settle(void)
{
    unexpected_refuse_offers();
    WAIT_UNTIL(engine_settled());
}

void engine_close(void)
{
    if (--openings)
        return;
    WAIT_UNTIL(outbox_settled());
    helper_stop();
    /* A receive whose request was freed may not have had its message yet. */
    while (progress_poll())
        ;
    transport_close();
    if (settings.stats)
        stats_write(settings.stats, job.rank);
    outbox_clear();
    unexpected_clear();
    processes_clear();
    boot_close();
}
