#include "p2p/match/unexpected.h"

#include "base/memory.h"
#include "p2p/core/events.h"
#include "p2p/match/budget.h"
#include "p2p/match/rts.h"
#include "p2p/wire/outbox.h"

struct match_queue unexpected = {.order = LIST_INIT(unexpected.order)};

static bool refusing;

static bool is_refused(const struct control *header)
{
    return refusing && header->kind == FRAME_RTS && !envelope_is_collective(header->envelope);
}

static size_t message_bytes(const struct message *message)
{
    return sizeof *message + message->held + (message->rts ? sizeof *message->rts : 0);
}

struct message *message_new(struct link *link, struct envelope envelope, const struct control *header, size_t bytes)
{
    bool is_rts = header->kind == FRAME_RTS;
    size_t rts_at = round_up(bytes, _Alignof(struct unexpected_rts));
    struct message *message =
        memory_resize(NULL, 1, sizeof *message + (is_rts ? rts_at + sizeof(struct unexpected_rts) : bytes));

    message->entry.envelope = envelope;
    message->link = link;
    memcpy(&message->header, header, header->kind == FRAME_EAGER ? offsetof(struct control, address) : sizeof *header);
    message->held = bytes;
    message->team = NULL;
    message->rts = NULL;
    if (is_rts)
        rts_enter(message, (void *)(message->data + rts_at));
    return message;
}

void unexpected_keep(struct message *message)
{
    struct envelope envelope = message->entry.envelope;
    struct link *link = message->link;

    match_add(&unexpected, &message->entry);
    wakeup_announce();
    stats.unexpected_messages++;
    if (envelope.context % CHANNELS == CHANNEL_USER)
        event_raise(EVENT_UNEXPECTED, envelope.source, envelope.tag, (int64_t)message->header.length);
    budget_spend(link, message_bytes(message));
}

void unexpected_add(struct link *link, struct envelope envelope, const struct control *header, struct body body)
{
    if (UNLIKELY(is_refused(header))) {
        outbox_add_control(link, (struct control){.kind = FRAME_CANCELLED, .id = header->id}, false);
        return;
    }

    struct message *message = message_new(link, envelope, header, body.bytes);

    copy_short(message->data, body.data, body.bytes);
    unexpected_keep(message);
}

void unexpected_free(struct message *message)
{
    size_t bytes = message_bytes(message);

    if (message->rts)
        rts_forget(message->rts);
    free(message);
    budget_refund(bytes);
}

static struct message *message_of(struct list *node)
{
    return CONTAINER_OF(node, struct message, entry.order);
}

static void give_back(struct message *rts)
{
    outbox_add_control(rts->link, (struct control){.kind = FRAME_CANCELLED, .id = rts->header.id}, false);
    match_remove(&unexpected, &rts->entry);
    unexpected_free(rts);
}

void unexpected_cancel(struct link *link, uint32_t id)
{
    struct message *rts = rts_find(link, id);

    if (rts && !rts->team)
        give_back(rts);
}

void unexpected_refuse_rts(bool refuse)
{
    refusing = refuse;
    LIST_EACH (node, &unexpected.order)
        if (is_refused(&message_of(node)->header) && !message_of(node)->rts->fetched)
            give_back(message_of(node));
}
