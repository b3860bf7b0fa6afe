#include "p2p/protocol/fetch.h"

#include "p2p/match/budget.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/rendezvous.h"

#include <stdlib.h>

void fetch_deliver(struct unexpected_rts *rts, struct request *receive)
{
    if (!rts->has_arrived) {
        receive->stage = STAGE_PIPELINED;
        rts->receive = receive;
        return;
    }
    receive_take_whole(receive, &rts->message->entry.envelope, body_of(rts->fetched, rts->message->held));
    unexpected_free(rts->message);
}

static void fetch_finished(struct request *fetch)
{
    struct unexpected_rts *rts = fetch->owner;

    request_free(fetch);
    rts->has_arrived = true;
    if (rts->receive)
        fetch_deliver(rts, rts->receive);
}

bool fetch_begin(struct unexpected_rts *rts)
{
    /* The message may be for a communicator that this process has yet to make. */
    static struct team no_team = {.object.references = 1};
    static const struct request_kind fetch_kind;

    struct message *message = rts->message;
    size_t bytes = message->header.length;

    if (!(rts->fetched = malloc(MAX(bytes, 1))))
        return false;
    rts_remove(rts);
    rts->has_arrived = false;
    rts->receive = NULL;
    message->held = bytes;
    budget_spend(message->link, bytes);

    struct request *fetch = receive_new(&no_team, message->entry.envelope, buffer_of_bytes(rts->fetched, bytes));

    fetch->kind = &fetch_kind;
    fetch->owner = rts;
    fetch->finished = fetch_finished;
    receive_set_status(fetch, message->entry.envelope, bytes);
    rendezvous_receive(fetch, message->link, &message->header);
    return true;
}
