#include "p2p/match/rts.h"

#include <stdlib.h>

/* A matching queue hashes its entries only once a search needs that, so RTS frames that nobody cancels cost little. */
static struct match_queue ordinary = {.order = LIST_INIT(ordinary.order)},
                          withheld = {.order = LIST_INIT(withheld.order)};

static struct envelope key_of(const struct link *link, uint32_t id)
{
    return (struct envelope){id, link->process, 0};
}

static struct match_queue *queue_of(const struct message *message)
{
    return message->header.motive == MOTIVE_WITHHELD ? &withheld : &ordinary;
}

void rts_enter(struct message *message, struct unexpected_rts *rts)
{
    rts->by_id.envelope = key_of(message->link, message->header.id);
    rts->message = message;
    rts->fetched = NULL;
    match_add(queue_of(message), &rts->by_id);
    message->link->withheld += queue_of(message) == &withheld;
    message->rts = rts;
}

void rts_remove(struct unexpected_rts *rts)
{
    match_remove(queue_of(rts->message), &rts->by_id);
    rts->message->link->withheld -= queue_of(rts->message) == &withheld;
}

void rts_forget(struct unexpected_rts *rts)
{
    if (rts->fetched)
        free(rts->fetched);
    else
        rts_remove(rts);
}

struct message *rts_find(const struct link *link, uint32_t id)
{
    struct match_entry *entry = match_message(&ordinary, key_of(link, id));

    entry = entry ? entry : match_message(&withheld, key_of(link, id));
    return entry ? CONTAINER_OF(entry, struct unexpected_rts, by_id)->message : NULL;
}

struct unexpected_rts *rts_withheld(void)
{
    return match_empty(&withheld) ? NULL
                                  : CONTAINER_OF(match_entry_of(withheld.order.next), struct unexpected_rts, by_id);
}
