#include "p2p/match/budget.h"

#include "base/settings.h"
#include "p2p/core/events.h"
#include "p2p/wire/outbox.h"

static struct list throttled_peers = LIST_INIT(throttled_peers);

struct budget budget;

void budget_spend(struct link *link, size_t bytes)
{
    budget.spent += (int64_t)bytes;
    if (UNLIKELY(budget_is_overrun()) && list_empty(&link->throttling)) {
        list_append(&throttled_peers, &link->throttling);
        outbox_add_control(link, (struct control){.kind = FRAME_THROTTLE}, false);
        event_raise(EVENT_THROTTLE, link->process, budget.spent, 0);
    }
}

OUT_OF_LINE void budget_resume_senders(void)
{
    budget.resumptions++;
    LIST_EACH (node, &throttled_peers) {
        list_detach(node);
        outbox_add_control(CONTAINER_OF(node, struct link, throttling), (struct control){.kind = FRAME_RESUME}, false);
    }
}

void budget_refund(size_t bytes)
{
    budget.spent -= (int64_t)bytes;
    if (UNLIKELY(budget.spent > settings.unexpected_limit / 2))
        return;
    budget.rise = 0;
    if (UNLIKELY(!list_empty(&throttled_peers)))
        budget_resume_senders();
}
