#include "p2p/match/posted.h"

struct match_queue posted = {.order = LIST_INIT(posted.order)};

/* An item is the receive that waits there, or NULL. */
static struct table slots;

uint32_t slot_open(void)
{
    return table_add(&slots, NULL) + 1;
}

void slot_close(uint32_t slot)
{
    table_remove(&slots, slot - 1);
}

void slot_fill(struct request *receive)
{
    slots.items[receive->entry.envelope.tag - 1] = receive;
}

OUT_OF_LINE struct request *slot_claim(const struct envelope *envelope)
{
    uint32_t index = (uint32_t)envelope->tag - 1;
    struct request *receive = table_find(&slots, index);

    if (receive)
        slots.items[index] = NULL;
    return receive;
}

static const struct request *posted_find(const struct envelope *envelope)
{
    if (envelope_is_for_slot(envelope))
        return table_find(&slots, (uint32_t)envelope->tag - 1);

    struct match_entry *entry = match_receive(&posted, envelope);

    return entry ? CONTAINER_OF(entry, struct request, entry) : NULL;
}

struct request *posted_claim_direct(struct envelope envelope, size_t bytes)
{
    const struct request *receive = posted_find(&envelope);

    /* One of Godwit's own that serves all comers must not wait for one of them. */
    if (!receive || receive->plain_room < bytes ||
        (receive->entry.envelope.source == ANY && request_is_hidden(receive)))
        return NULL;
    return posted_claim(&envelope);
}
