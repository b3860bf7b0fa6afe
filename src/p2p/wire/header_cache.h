/* The header cache. Both ends of a link remember its last few envelopes, so an eager message usually names its
 * envelope in one byte, or in five if only the tag is new. Each miss replaces the slots in turn, at both ends
 * alike; they stay in step because a link's frames are written and read in one order. */
#pragma once

#include "base/settings.h"
#include "base/stats.h"
#include "p2p/wire/header.h"

#include <string.h>

/* All zeros is a valid cache. */
struct header_cache {
    struct envelope slots[HEADER_SLOTS];
    uint8_t latest; /* the slot that was filled last, or at the sender, used last */
    uint8_t victim;
};

/* The first byte of the header for this envelope. It changes nothing, since the frame may yet be refused. */
INLINE unsigned header_choose(const struct header_cache *cache, struct envelope envelope)
{
    unsigned choice = FRAME_EAGER;

    if (UNLIKELY(settings.header_cache == SETTING_OFF))
        return choice;
    if (LIKELY(envelope_equal(cache->slots[cache->latest], envelope)))
        return FRAME_EAGER_CACHED + cache->latest % HEADER_SLOTS;
    for (unsigned slot = 0; slot < HEADER_SLOTS; slot++) {
        const struct envelope *known = &cache->slots[slot];

        if (known->context != envelope.context || known->source != envelope.source)
            continue;
        if (known->tag == envelope.tag)
            return FRAME_EAGER_CACHED + slot;
        choice = FRAME_EAGER_NEW_TAG + slot;
    }
    return choice;
}

INLINE size_t header_length(unsigned choice)
{
    return LIKELY(choice < FRAME_EAGER_NEW_TAG) ? 1
           : choice < FRAME_EAGER               ? 1 + sizeof(int32_t)
                                                : 1 + sizeof(struct envelope);
}

INLINE void header_remember(struct header_cache *cache, struct envelope envelope)
{
    cache->latest = cache->victim;
    cache->victim = (cache->victim + 1) % HEADER_SLOTS;
    cache->slots[cache->latest] = envelope;
}

INLINE void header_write(struct header_cache *cache, unsigned choice, struct envelope envelope, uint8_t *header)
{
    if (LIKELY(choice < FRAME_EAGER_NEW_TAG)) {
        cache->latest = (uint8_t)choice;
        stats.header_cache_hits++;
    } else {
        if (choice < FRAME_EAGER)
            memcpy(header + 1, &envelope.tag, sizeof envelope.tag);
        else
            memcpy(header + 1, &envelope, sizeof envelope);
        header_remember(cache, envelope);
    }
    *header = (uint8_t)choice;
}

INLINE const struct envelope *header_read(struct header_cache *cache, const uint8_t *header)
{
    if (LIKELY(*header < FRAME_EAGER_NEW_TAG))
        return &cache->slots[*header];

    struct envelope envelope = cache->slots[*header % HEADER_SLOTS];

    if (*header < FRAME_EAGER)
        memcpy(&envelope.tag, header + 1, sizeof envelope.tag);
    else
        memcpy(&envelope, header + 1, sizeof envelope);
    header_remember(cache, envelope);
    return &cache->slots[cache->latest];
}
