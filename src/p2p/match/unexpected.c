#include "p2p/match/unexpected.h"

#include "base/memory.h"
#include "p2p/core/events.h"
#include "p2p/match/budget.h"
#include "p2p/match/offers.h"
#include "p2p/wire/body.h"
#include "p2p/wire/outbox.h"

struct match_queue unexpected = {.order = LIST_INIT(unexpected.order)};

static bool refusing;

static bool is_refused(const struct control *head)
{
    return refusing && head->kind == FRAME_OFFER && !envelope_is_collective(head->envelope);
}

static size_t message_bytes(const struct message *message)
{
    return sizeof *message + message->held + (message->offer ? sizeof *message->offer : 0);
}

struct message *message_new(struct link *link, struct envelope envelope, const struct control *head, size_t bytes)
{
    bool is_offer = head->kind == FRAME_OFFER;
    size_t offer_at = round_up(bytes, _Alignof(struct offer));
    struct message *message =
        memory_resize(NULL, 1, sizeof *message + (is_offer ? offer_at + sizeof(struct offer) : bytes));

    message->entry.envelope = envelope;
    message->link = link;
    memcpy(&message->head, head, is_offer ? sizeof *head : offsetof(struct control, address));
    message->held = bytes;
    message->team = NULL;
    message->offer = NULL;
    if (is_offer)
        offer_enter(message, (void *)(message->data + offer_at));
    return message;
}

void unexpected_keep(struct message *message)
{
    struct envelope envelope = message->entry.envelope;
    struct link *link = message->link;

    match_add(&unexpected, &message->entry);
    news_announce();
    stats.unexpected_messages++;
    if (envelope.context % CHANNELS == CHANNEL_USER)
        event_raise(EVENT_UNEXPECTED, envelope.source, envelope.tag, (int64_t)message->head.length);
    budget_spend(link, message_bytes(message));
}

void unexpected_add(struct link *link, struct envelope envelope, const struct control *head, struct body body)
{
    if (UNLIKELY(is_refused(head))) {
        outbox_add_note(link, (struct control){.kind = FRAME_CANCELLED, .id = head->id}, false);
        return;
    }

    struct message *message = message_new(link, envelope, head, body.bytes);

    body_copy(message->data, body);
    unexpected_keep(message);
}

void unexpected_free(struct message *message)
{
    size_t bytes = message_bytes(message);

    if (message->offer)
        offer_forget(message->offer);
    free(message);
    budget_refund(bytes);
}

static struct message *message_of(struct list *node)
{
    return CONTAINER_OF(node, struct message, entry.order);
}

static void give_back(struct message *offer)
{
    outbox_add_note(offer->link, (struct control){.kind = FRAME_CANCELLED, .id = offer->head.id}, false);
    match_remove(&unexpected, &offer->entry);
    unexpected_free(offer);
}

void unexpected_cancel(struct link *link, uint32_t id)
{
    struct message *offer = offer_find(link, id);

    if (offer && !offer->team)
        give_back(offer);
}

void unexpected_refuse_offers(bool refuse)
{
    refusing = refuse;
    LIST_EACH (node, &unexpected.order)
        if (is_refused(&message_of(node)->head) && !message_of(node)->offer->fetched)
            give_back(message_of(node));
}
