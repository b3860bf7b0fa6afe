#include "p2p/fabric/tagged_op.h"

#include "base/error.h"
#include "base/settings.h"
#include "boot/boot.h"

bool fabric_draining, fabric_overtakes;

static int maker_bits, context_bits;

int fabric_match_open(void)
{
    static const struct matcher_calls calls = {fabric_match_send,   fabric_match_receive, fabric_match_cancel,
                                               fabric_match_probe,  fabric_match_collect, fabric_match_take_ticket,
                                               fabric_match_release};

    if (settings.matching != MATCHING_FABRIC)
        return OK;
    if (job.size > 1 << (32 - TICKET_BITS))
        return FAIL(ERR_OTHER, "fabric matching serves at most %d ranks. Use GODWIT_MATCHING=library.",
                    1 << (32 - TICKET_BITS));
    matcher.calls = &calls;
    fabric_overtakes = fabric.provider->found_version() >= (2 << 16 | 3);
    tally.misses_frames = true;
    matcher.largest_tag = (1 << TAG_BITS) - 1;
    context_bits = fabric.facts.tag_bits - CONTEXT_SHIFT - 1;
    maker_bits = job.size > 1 ? 32 - __builtin_clz((unsigned)job.size - 1) : 0;
    return OK;
}

/* A context that is unique by construction stays so. One that is unique by chance keeps fewer bits of it. */
static uint64_t context_shortened(uint64_t context)
{
    uint64_t limit = (uint64_t)1 << context_bits, count = context % ((uint64_t)1 << CONTEXT_COUNT_BITS) / CHANNELS;

    if (context >> 63)
        return limit | context / CHANNELS % limit;
    if (count >= limit >> maker_bits)
        error_fatal("a rank has made more than %llu communicators, which is the limit of fabric matching in a job of "
                    "this size. Reuse them, or set GODWIT_MATCHING=library.",
                    (unsigned long long)(limit >> maker_bits));
    /* The job's id keeps a stranger's messages from matching a wildcard. */
    return (count << maker_bits | context >> CONTEXT_COUNT_BITS) ^ job.id % limit;
}

uint64_t fabric_tag(struct envelope envelope)
{
    return context_shortened(envelope.context) << CONTEXT_SHIFT | (uint64_t)MAX(envelope.tag, 0) << TAG_SHIFT;
}

struct envelope fabric_envelope(uint64_t context, const struct fabric_result *result)
{
    return (struct envelope){context, (int32_t)((uint32_t)result->data >> TICKET_BITS),
                             (int32_t)(result->tag >> TAG_SHIFT) & matcher.largest_tag};
}

struct envelope envelope_beside(struct envelope envelope, uint64_t data)
{
    return (struct envelope){envelope.context + CHANNEL_BESIDE_FABRIC, envelope.source,
                             fabric.facts.data_bits > NUMBER_SHIFT ? (int32_t)(data >> NUMBER_SHIFT) : 0};
}

static void finish_owner(struct request *beside)
{
    struct request *request = beside->owner;
    int tag = request->status.tag;

    request->status = beside->status;
    request->status.tag = tag;
    request_free(beside);
    request_finish(request);
}

struct request *carry_beside(struct request *beside, struct request *request, int tag)
{
    beside->owner = request;
    beside->finished = finish_owner;
    request->status.tag = tag;
    return beside;
}
