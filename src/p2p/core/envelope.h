/* What a message is matched by. */
#pragma once

#include "base/list.h"
#include "p2p/core/team.h"

/* A receive's wildcard, for the source or the tag. */
enum { ANY = -1 };

struct envelope {
    uint64_t context; /* a team's context plus a channel */
    int32_t source;   /* the sender's rank in its own group */
    int32_t tag;
};

static inline bool envelope_equal(struct envelope a, struct envelope b)
{
    return a.context == b.context && a.source == b.source && a.tag == b.tag;
}

static inline bool envelope_is_collective(struct envelope envelope)
{
    enum channel channel = envelope.context % CHANNELS;

    return channel >= CHANNEL_COLLECTIVE && channel <= CHANNEL_CREATION;
}

/* MPI_Finalize has a tag of its own, so that it cannot stand in for a blocking collective that was skipped. */
enum { TAG_BLOCKING, TAG_FINALIZING };

/* Its receiver may be outside MPI, while other ranks wait on what follows this message. */
static inline bool envelope_is_urgent(struct envelope envelope)
{
    return envelope_is_collective(envelope) ? envelope.tag != TAG_BLOCKING
                                            : envelope.context % CHANNELS == CHANNEL_PAIRING;
}

static inline bool envelope_matches(struct envelope wanted, struct envelope sent)
{
    return LIKELY(envelope_equal(wanted, sent)) ||
           (wanted.context == sent.context && (wanted.source == sent.source || wanted.source == ANY) &&
            (wanted.tag == sent.tag || wanted.tag == ANY));
}

/* What a message or a receive needs to be in a queue of match/queue.h. */
enum { PATTERNS = 4 };

struct match_entry {
    struct list order;
    struct envelope envelope;
    uint8_t hashed;                 /* a bit for each table that holds it */
    uint64_t serial;                /* orders hashed receives of different patterns */
    struct list same_key[PATTERNS]; /* a ring, oldest first, with no head node */
};
