#include "p2p/engine.h"

#include "base/error.h"
#include "base/futex.h"
#include "p2p/core/alarm.h"
#include "p2p/fabric/matching.h"
#include "p2p/progress/thread.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/admit.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"
#include "p2p/wire/outbox.h"
#include "p2p/wireup.h"

static enum { UNSTARTED, BROKEN, STARTED } state;
static bool is_open;
static pid_t owner;

/* What needs the node's own segment. */
static int engine_run(void)
{
    transport_set_closed(false);
    TRY(tally_open());
    return progress_thread_start();
}

static int wireup_ended(void)
{
    if (is_open)
        return engine_run();
    transport_set_closed(true);
    return OK;
}

static int engine_start(void)
{
    error_identify(job.rank);
    if (job.rank == 0)
        settings_warn_of_unknown();
    owner = getpid();
    processes_add(job.size);
    request_open();
    protocols_open();
    if (!job.by_session || job.size == 1) {
        TRY(wireup_run());
        return engine_run();
    }
    if (settings.progress != PROGRESS_OFFLOAD)
        lock_favour_caller();
    is_open = true;
    return wireup_run_later(wireup_ended);
}

int engine_open(void)
{
    if (state == BROKEN)
        return FAIL(ERR_OTHER, "MPI failed to start earlier in this process. Mend that cause, and run the job again.");
    if (state == UNSTARTED)
        TRY(settings_load());
    TRY(boot_open());
    unexpected_refuse_rts(false);
    if (state == UNSTARTED) {
        state = BROKEN;
        TRY(engine_start());
        state = STARTED;
    } else if (!wireup_is_pending()) {
        TRY(engine_await_peers());
        TRY(engine_run());
    }
    is_open = true;
    return OK;
}

int engine_await_peers(void)
{
    int error = wireup_await(FOREVER);

    if (error)
        state = BROKEN;
    return error;
}

/* The other ranks cannot go on without this one, and no call is left that could return the error. */
static void wireup_await_or_fail(int64_t limit)
{
    if (state == STARTED && wireup_await(limit))
        error_fatal("%s", error_explanation());
}

/* A process that has entered the fence must stay for the wire-up. */
static __attribute__((destructor)) void engine_leave(void)
{
    if (state != STARTED || is_open || !job.by_session || getpid() != owner)
        return;
    lock_enter();
    wireup_await_or_fail(FOREVER);
    lock_leave();
}

int engine_reach_out(char card[BOOT_VALUE_LIMIT])
{
    static bool opening;

    WAIT_UNTIL(!opening); /* NOLINT(bugprone-infinite-loop): another thread clears it */
    if (!transport_needs_watching()) {
        /* The progress thread of a process with a network runs another loop. */
        opening = true;
        progress_thread_stop();
        opening = false;
        wakeup_announce();

        int error = transport_open_to_other_jobs(&frame_sink);

        TRY(progress_thread_start());
        TRY(error);
        alarm_set(clock_now());
    }
    return transport_write_business_card(card);
}

bool engine_settled(void)
{
    coalesce_end_bursts();
    return !progress.transfers && outbox_settled();
}

void engine_settle(void)
{
    unexpected_refuse_rts(true);
    fabric_match_drain(true);
    WAIT_UNTIL(engine_settled());
}

void engine_close(void)
{
    /* Godwit's mpiexec can do without a rank that vanishes in the fence, but not in the wire-up. So if the others are
     * not far behind, the wire-up is best had now. */
    wireup_await_or_fail(boot_excuses_absent() ? SECOND : FOREVER);
    /* After a failure the launcher must go on thinking that MPI is open, so that it ends the job. */
    if (state == BROKEN)
        return;
    is_open = false;
    WAIT_UNTIL(outbox_settled());
    progress_thread_stop();
    /* A receive whose request was freed may not have had its message yet. */
    while (progress_poll())
        ;
    fabric_match_drain(false);
    transport_set_closed(true);
    tally.takes_leave = true;
    WAIT_UNTIL(transport_leave(0, process_table.count));
    tally.takes_leave = false;
    if (settings.stats)
        stats_write(settings.stats, job.rank);
    tally_close();
    boot_close();
}
