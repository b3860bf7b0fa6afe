/* Posted receives. Most wait in a matching queue. One that was arranged in advance waits in a slot instead, where it is
 * found by its number and never searched for.
 *
 * A message for a slot is an ordinary one, in a context of its own and with the number for its tag. A slot has one
 * sender and takes its messages in order, so one that comes before its turn waits among the unexpected. */
#pragma once

#include "p2p/core/request.h"
#include "p2p/core/work.h"
#include "p2p/match/queue.h"

extern struct match_queue posted;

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

/* For a receive with a slot's envelope. */
void slot_fill(struct request *receive);
struct request *slot_claim(const struct envelope *envelope);

/* Takes out the receive that a message matches; NULL if there is none. */
INLINE struct request *posted_claim(const struct envelope *envelope)
{
    if (UNLIKELY(envelope_is_for_slot(envelope)))
        return slot_claim(envelope);

    struct match_entry *entry = match_receive(&posted, envelope);

    if (UNLIKELY(!entry))
        return NULL;
    match_remove(&posted, entry);
    return CONTAINER_OF(entry, struct request, entry);
}

/* The same, but only a receive into which the transport could read that many bytes straight. */
struct request *posted_claim_direct(struct envelope envelope, size_t bytes);

/* A receive in a slot is in no queue, but belongs to a collective. */
INLINE bool message_is_expected(void)
{
    return !match_empty(&posted) || LOAD(progress.collectives);
}
