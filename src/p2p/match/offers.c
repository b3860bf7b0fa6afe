#include "p2p/match/offers.h"

#include <stdlib.h>

/* A matching queue hashes its entries only once a search needs that, so offers that nobody cancels cost little. */
static struct match_queue ordinary = {.order = LIST_INIT(ordinary.order)},
                          withheld = {.order = LIST_INIT(withheld.order)};

static struct envelope key_of(const struct link *link, uint32_t id)
{
    return (struct envelope){id, link->process, 0};
}

static struct match_queue *queue_of(const struct message *message)
{
    return message->head.motive == MOTIVE_WITHHELD ? &withheld : &ordinary;
}

void offer_enter(struct message *message, struct offer *offer)
{
    offer->by_id.envelope = key_of(message->link, message->head.id);
    offer->message = message;
    offer->fetched = NULL;
    match_add(queue_of(message), &offer->by_id);
    message->link->withheld += queue_of(message) == &withheld;
    message->offer = offer;
}

void offer_remove(struct offer *offer)
{
    match_remove(queue_of(offer->message), &offer->by_id);
    offer->message->link->withheld -= queue_of(offer->message) == &withheld;
}

void offer_forget(struct offer *offer)
{
    if (offer->fetched)
        free(offer->fetched);
    else
        offer_remove(offer);
}

struct message *offer_find(const struct link *link, uint32_t id)
{
    struct match_entry *entry = match_message(&ordinary, key_of(link, id));

    entry = entry ? entry : match_message(&withheld, key_of(link, id));
    return entry ? CONTAINER_OF(entry, struct offer, by_id)->message : NULL;
}

struct offer *offer_withheld(void)
{
    return match_empty(&withheld) ? NULL : CONTAINER_OF(match_entry_of(withheld.order.next), struct offer, by_id);
}
