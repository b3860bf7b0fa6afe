/* Slots: receives that are arranged in advance, and so are found by their number and never searched for.
 *
 * A message for a slot is an ordinary one, in a context of its own and with the number for its tag. A slot has one
 * sender and takes its messages in order, so one that comes before its turn waits among the unexpected. */
#pragma once

#include "p2p/core/envelope.h"

struct request;

/* Numbers start at 1. */
uint32_t slot_open(void);
void slot_close(uint32_t slot);

static inline struct envelope slot_envelope(uint32_t slot)
{
    return (struct envelope){CONTEXT_SLOTS + CHANNEL_COLLECTIVE, 0, (int32_t)slot};
}

static inline bool envelope_is_for_slot(const struct envelope *envelope)
{
    return envelope->context == CONTEXT_SLOTS + CHANNEL_COLLECTIVE;
}

/* As receive_start, for a receive with a slot's envelope. */
void slot_start(struct request *receive);

/* The receive that waits in a message's slot, which it then leaves; or NULL. */
struct request *slot_claim(const struct envelope *envelope);
