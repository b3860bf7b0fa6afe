#include "p2p/progress/stall.h"

#include "base/clock.h"
#include "boot/spare_memory.h"
#include "p2p/match/budget.h"
#include "p2p/protocol/fetch.h"
#include "p2p/protocol/send.h"

/* A deadlock cannot be told from a slow peer. So the likelier it is, the sooner each step comes, and a flood takes
 * memory only slowly. */
static const int64_t patience_if_sender_is_awaited = 50 * (int64_t)MILLISECOND,
                     patience_of_wait = 250 * (int64_t)MILLISECOND, patience_of_tests = 500 * (int64_t)MILLISECOND,
                     patience_while_job_advances = 5 * (int64_t)SECOND;

enum { STEP_LEAST = 4 << 20 };

static bool memory_is_short;

/* A time in which data has been withheld, and the unexpected messages have not shrunk. */
static struct stall {
    int64_t since, spent; /* `since` is 0 if there is none */
    int64_t quiet_since;
    uint64_t activity, resumptions;
} stall;

/* The link to the one process that a wait is for, if there is just one. */
static const struct link *link_awaited(const struct wait *wait)
{
    const struct request *request = wait->subject.request;

    if (request && request->kind == &send_kind)
        return request->link;
    if (!request || request->kind != &receive_kind || request->entry.envelope.source == ANY ||
        request->entry.envelope.context % CHANNELS != CHANNEL_USER)
        return NULL;
    return process_table.links[rank_map_process(&request->team->remote, request->entry.envelope.source)];
}

static int64_t patience(const struct wait *wait)
{
    const struct link *link = wait ? link_awaited(wait) : NULL;

    if (link && link->withheld)
        return patience_if_sender_is_awaited;
    if (link && link->route.can.reach_memory && !route_attended(&link->route))
        return patience_while_job_advances;
    return wait ? patience_of_wait : patience_of_tests;
}

static void budget_raise(void)
{
    /* Every rank of the node may be doing the same. */
    int64_t step = MIN(MAX(settings.unexpected_limit, STEP_LEAST), spare_memory(job.local_size));

    memory_is_short = step < PIPELINED_MOST;
    if (memory_is_short)
        return;
    budget.rise = MAX(budget.spent + step - settings.unexpected_limit, 0);
    while (rts_withheld() && !budget_is_overrun() && !memory_is_short)
        memory_is_short = !fetch_begin(rts_withheld());
    if (!rts_withheld())
        budget_resume_senders();
}

void stall_review(const struct wait *wait, int64_t now)
{
    uint64_t activity = progress.frames_received + requests_finished;

    if (LIKELY(!rts_withheld())) {
        stall.since = 0;
    } else if (!stall.since || budget.spent < stall.spent || budget.resumptions != stall.resumptions) {
        stall = (struct stall){now, budget.spent, now, activity, budget.resumptions};
        memory_is_short = false;
    } else if (now - stall.since > patience_while_job_advances ||
               (activity == stall.activity && now - stall.quiet_since > patience(wait))) {
        budget_raise();
        stall = (struct stall){now, budget.spent, now, activity, budget.resumptions};
    } else if (activity != stall.activity) {
        stall.quiet_since = now;
        stall.activity = activity;
    }
}

bool budget_may_rise(void)
{
    return rts_withheld() && !memory_is_short;
}

size_t budget_exhausted_at(void)
{
    return rts_withheld() && memory_is_short ? (size_t)budget.spent : 0;
}
