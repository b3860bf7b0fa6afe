#include "p2p/protocol/fetch.h"

#include "p2p/match/budget.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/rendezvous.h"

#include <stdlib.h>

void fetch_deliver(struct offer *offer, struct request *receive)
{
    if (!offer->has_arrived) {
        receive->stage = STAGE_PUSHING;
        offer->receive = receive;
        return;
    }
    receive_take_whole(receive, &offer->message->entry.envelope, body_of(offer->fetched, offer->message->held));
    unexpected_free(offer->message);
}

static void fetch_finished(struct request *fetch)
{
    struct offer *offer = fetch->owner;

    request_free(fetch);
    offer->has_arrived = true;
    if (offer->receive)
        fetch_deliver(offer, offer->receive);
}

bool fetch_begin(struct offer *offer)
{
    /* The message may be for a communicator that this process has yet to make. */
    static struct team no_team = {.object.references = 1};
    static const struct request_kind fetch_kind;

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
    rendezvous_receive(fetch, message->link, &message->head);
    return true;
}
