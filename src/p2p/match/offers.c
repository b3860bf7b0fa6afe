#include "p2p/match/offers.h"

#include "p2p/match/budget.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/rendezvous.h"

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
    return message->head.withholds ? &withheld : &ordinary;
}

void offer_enter(struct message *message, struct offer *offer)
{
    offer->by_id.envelope = key_of(message->link, message->head.id);
    offer->message = message;
    offer->fetched = NULL;
    match_add(queue_of(message), &offer->by_id);
    message->link->withheld += !!message->head.withholds;
    message->offer = offer;
}

static void offer_remove(struct offer *offer)
{
    match_remove(queue_of(offer->message), &offer->by_id);
    offer->message->link->withheld -= !!offer->message->head.withholds;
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

bool offers_withheld(void)
{
    return !match_empty(&withheld);
}

void offer_deliver(struct offer *offer, struct request *receive)
{
    if (!offer->has_arrived) {
        receive->stage = STAGE_PUSHING;
        offer->receive = receive;
        return;
    }
    receive_take_whole(receive, &offer->message->entry.envelope, offer->fetched, offer->message->held);
    unexpected_free(offer->message);
}

static void fetch_finished(struct request *fetch)
{
    struct offer *offer = fetch->owner;

    request_free(fetch);
    offer->has_arrived = true;
    if (offer->receive)
        offer_deliver(offer, offer->receive);
}

bool offer_fetch_oldest(void)
{
    /* The message may be for a communicator that this process has yet to make. */
    static struct team no_team = {.object.references = 1};
    static const struct request_kind fetch_kind;

    struct offer *offer = CONTAINER_OF(match_entry_of(withheld.order.next), struct offer, by_id);
    struct message *message = offer->message;
    size_t bytes = message->head.length;

    if (!(offer->fetched = malloc(MAX(bytes, 1))))
        return false;
    offer_remove(offer);
    offer->has_arrived = false;
    offer->receive = NULL;
    message->held = bytes;
    budget_spend(message->link, bytes);

    struct request *fetch = receive_new(&no_team, message->entry.envelope, buffer_of_bytes(offer->fetched, bytes));

    fetch->kind = &fetch_kind;
    fetch->owner = offer;
    fetch->finished = fetch_finished;
    receive_set_status(fetch, message->entry.envelope, bytes);
    transfer_begin(fetch, message->link, &message->head);
    return true;
}
