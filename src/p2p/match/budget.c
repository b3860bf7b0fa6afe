#include "p2p/match/budget.h"

#include "base/clock.h"
#include "boot/spare_memory.h"
#include "p2p/core/events.h"
#include "p2p/match/offers.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/send.h"
#include "p2p/wire/outbox.h"

/* A deadlock cannot be told from a slow peer. So the likelier it is, the sooner each step comes, and a flood takes
 * memory only slowly. */
static const int64_t patience_if_sender_is_awaited = 50 * MILLISECOND, patience_of_wait = 250 * MILLISECOND,
                     patience_of_tests = 500 * MILLISECOND, patience_while_job_advances = 5 * (int64_t)SECOND;

enum { STEP_LEAST = 4 << 20 };

static struct list throttled_peers = LIST_INIT(throttled_peers);
static int64_t spent, rise;
static bool memory_is_short;

/* A time in which data has been withheld, and the unexpected messages have not shrunk. */
static struct stall {
    int64_t since, spent; /* `since` is 0 if there is none */
    int64_t quiet_since;
    uint64_t activity;
} stall;

static int64_t budget(void)
{
    return settings.unexpected_limit + rise;
}

void budget_spend(struct link *link, size_t bytes)
{
    spent += (int64_t)bytes;
    if (UNLIKELY(spent > budget()) && list_empty(&link->throttling)) {
        list_append(&throttled_peers, &link->throttling);
        outbox_add_note(link, (struct control){.kind = FRAME_THROTTLE}, false);
        event_raise(EVENT_THROTTLE, link->process, spent, 0);
    }
}

static OUT_OF_LINE void senders_resume(void)
{
    stall.since = 0;
    LIST_EACH (node, &throttled_peers) {
        list_detach(node);
        outbox_add_note(CONTAINER_OF(node, struct link, throttling), (struct control){.kind = FRAME_RESUME}, false);
    }
}

void budget_refund(size_t bytes)
{
    spent -= (int64_t)bytes;
    if (UNLIKELY(spent > settings.unexpected_limit / 2))
        return;
    rise = 0;
    if (UNLIKELY(!list_empty(&throttled_peers)))
        senders_resume();
}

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
    if (link && !link->route.connection && !route_attended(&link->route))
        return patience_while_job_advances;
    return wait ? patience_of_wait : patience_of_tests;
}

static void budget_raise(void)
{
    /* Every rank of the node may be doing the same. */
    int64_t step = MIN(MAX(settings.unexpected_limit, STEP_LEAST), spare_memory(job.local_size));

    memory_is_short = step < PUSH_LIMIT;
    if (memory_is_short)
        return;
    rise = MAX(spent + step - settings.unexpected_limit, 0);
    while (offers_withheld() && spent < budget() && !memory_is_short)
        memory_is_short = !offer_fetch_oldest();
    if (!offers_withheld())
        senders_resume();
}

void budget_review(const struct wait *wait, int64_t now)
{
    uint64_t activity = tally.frames_received + requests_finished;

    if (LIKELY(!offers_withheld())) {
        stall.since = 0;
    } else if (!stall.since || spent < stall.spent) {
        stall = (struct stall){now, spent, now, activity};
        memory_is_short = false;
    } else if (now - stall.since > patience_while_job_advances ||
               (activity == stall.activity && now - stall.quiet_since > patience(wait))) {
        budget_raise();
        stall = (struct stall){now, spent, now, activity};
    } else if (activity != stall.activity) {
        stall.quiet_since = now;
        stall.activity = activity;
    }
}

bool budget_may_rise(void)
{
    return offers_withheld() && !memory_is_short;
}

size_t budget_exhausted_at(void)
{
    return offers_withheld() && memory_is_short ? (size_t)spent : 0;
}
