#include "p2p/match/posted.h"

#include "p2p/protocol/receive.h"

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

void slot_start(struct request *receive)
{
    if (!receive_unexpected(receive))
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
