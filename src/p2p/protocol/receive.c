#include "p2p/protocol/receive.h"

#include "base/copy.h"
#include "base/error.h"
#include "p2p/match/offers.h"
#include "p2p/match/posted.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/outbox.h"

static int restart(struct request *receive)
{
    receive->stage = STAGE_QUEUED;
    receive_start(receive);
    progress_publish();
    return OK;
}

static void cancel(struct request *receive)
{
    if (receive->stage == STAGE_IN_FABRIC) {
        fabric_match_cancel(receive);
    } else if (receive->stage == STAGE_QUEUED) {
        match_remove(&progress.posted, &receive->entry);
        request_finish_cancelled(receive);
    }
}

const struct request_kind receive_kind = {.start = restart, .cancel = cancel};

static void combine(const struct request *receive, size_t offset, const void *body, size_t bytes)
{
    const struct combining *how = receive->combining;
    const char *own = address_add(how->own, (int64_t)offset);

    how->kernel(how->message_is_left ? body : own, how->message_is_left ? own : body,
                address_add(receive->data.base, (int64_t)offset),
                bytes >> __builtin_ctzll((uint64_t)receive->data.type->size));
}

INLINE void store(struct request *receive, size_t offset, const void *body, size_t bytes)
{
    if (receive->combining) {
        float_mode own = float_mode_enter(receive->combining->mode);

        combine(receive, offset, body, bytes);
        float_mode_leave(receive->combining->mode, own);
    } else {
        payload_store(receive->data, offset, body, bytes);
    }
}

/* Prefetchers stop at the end of each page, so this asks for the next page while it combines one. */
static void combine_piece(const struct request *receive, size_t offset, const char *body, size_t bytes)
{
    enum { STEP = 512 };
    float_mode own = float_mode_enter(receive->combining->mode);

    for (size_t at = 0; at < bytes; at += STEP) {
        for (size_t line = at + PAGE_BYTES; line < at + PAGE_BYTES + STEP; line += CACHE_LINE)
            __builtin_prefetch(address_add(body, (int64_t)line));
        combine(receive, offset + at, body + at, MIN(bytes - at, STEP));
        if (body == body_to_take)
            take_lines((char *)body_to_take + at, MIN(bytes - at, STEP));
    }
    body_to_take = NULL;
    float_mode_leave(receive->combining->mode, own);
}

void receive_store(struct request *receive, size_t offset, const void *body, size_t bytes)
{
    if (receive->combining)
        combine_piece(receive, offset, body, bytes);
    else if (!receive->plain_room || body == body_to_take)
        store(receive, offset, body, bytes);
    else if (body != receive->plain_start + offset)
        copy_piece(receive->plain_start + offset, body, bytes, receive->length);
}

OUT_OF_LINE void receive_take_whole(struct request *receive, const struct envelope *envelope, const void *body,
                                    size_t sent)
{
    store(receive, 0, body, receive_set_status(receive, *envelope, sent));
    request_finish(receive);
}

static void take_offer(struct request *receive, struct link *link, const struct control *offer, const void *body,
                       size_t bytes)
{
    struct envelope envelope = offer->envelope;

    if (bytes < offer->length) {
        receive_set_status(receive, envelope, offer->length);
        transfer_begin(receive, link, offer);
        return;
    }
    outbox_add_note(link, (struct control){.kind = FRAME_TAKEN, .id = offer->id},
                    envelope_is_urgent(receive->entry.envelope));
    receive_take_whole(receive, &envelope, body, bytes);
}

struct message *receive_probe(const struct team *team, struct envelope wanted, bool take)
{
    if (fabric_matches(wanted))
        return fabric_match_probe(team, wanted, take);

    struct message *message = unexpected_find(wanted);

    if (message && take)
        match_remove(&unexpected, &message->entry);
    return message;
}

OUT_OF_LINE void receive_message(struct request *receive, struct message *message)
{
    if (message->head.kind == FRAME_MATCHED) {
        fabric_match_collect(receive, message);
        return;
    }
    if (message->offer && message->offer->fetched) {
        offer_deliver(message->offer, receive);
        return;
    }
    if (message->offer)
        take_offer(receive, message->link, &message->head, message->data, message->held);
    else
        receive_take_whole(receive, &message->entry.envelope, message->data, message->held);
    unexpected_free(message);
}

INLINE struct request *claim_receive(const struct envelope *envelope)
{
    if (UNLIKELY(envelope_is_for_slot(envelope)))
        return slot_claim(envelope);

    struct match_entry *entry = match_receive(&progress.posted, envelope);

    if (UNLIKELY(!entry))
        return NULL;
    match_remove(&progress.posted, entry);
    return CONTAINER_OF(entry, struct request, entry);
}

struct request *receive_claim(struct envelope envelope, size_t plain_room)
{
    if (!plain_room)
        return claim_receive(&envelope);

    struct match_entry *entry = envelope_is_for_slot(&envelope) ? NULL : match_receive(&progress.posted, &envelope);
    const struct request *receive = entry ? CONTAINER_OF(entry, struct request, entry) : NULL;

    /* One of Godwit's own that serves all comers must not wait for one of them. */
    if (!receive || receive->plain_room < plain_room || (entry->envelope.source == ANY && request_is_hidden(receive)))
        return NULL;
    return claim_receive(&envelope);
}

static OUT_OF_LINE void take_control(struct link *link, const struct control *head, const void *body, size_t bytes)
{
    struct envelope envelope;
    struct request *receive;

    switch (head->kind) {
    case FRAME_OFFER:
        envelope = head->envelope;
        receive = claim_receive(&envelope);
        if (receive)
            take_offer(receive, link, head, body, bytes);
        else
            unexpected_add(link, envelope, head, body, bytes);
        break;
    case FRAME_PUSHED:
    case FRAME_PIECE:
        push_take_frame(link, head, body, bytes);
        break;
    case FRAME_CANCEL:
        unexpected_cancel(link, head->id);
        break;
    case FRAME_MATCHED:
        fabric_match_take_ticket(link, head);
        break;
    case FRAME_THROTTLE:
    case FRAME_RESUME:
        link->throttled = head->kind == FRAME_THROTTLE;
        link->allowance = 0;
        break;
    default:
        transfer_take_frame(head, body, bytes);
    }
}

static OUT_OF_LINE void keep_eager(struct link *link, const struct envelope *envelope, const void *body, size_t bytes)
{
    unexpected_add(link, *envelope, &(struct control){.kind = FRAME_EAGER, .length = bytes}, body, bytes);
}

inline __attribute__((always_inline)) bool receive_frame(int process, const uint8_t *head, const void *body,
                                                         size_t bytes)
{
    struct link *link = link_to(process);

    tally.frames_received++;
    if (UNLIKELY(*head > FRAME_EAGER)) {
        uint64_t finished = requests_finished;

        take_control(link, (const struct control *)head, body, bytes);
        return finished == requests_finished || progress_expects_message();
    }

    const struct envelope *envelope = header_read(&link->received, head);
    struct request *receive = claim_receive(envelope);

    if (UNLIKELY(!receive)) {
        keep_eager(link, envelope, body, bytes);
        return true;
    }
    if (LIKELY(bytes <= receive->plain_room)) {
        payload_receive(receive->plain_start, body, bytes);
        receive->status = (struct status){envelope->source, envelope->tag, bytes, bytes, OK, false};
        request_finish(receive);
    } else {
        receive_take_whole(receive, envelope, body, bytes);
    }
    /* With no receive left, the next message would be copied twice; the caller is likely to post one soon. */
    return progress_expects_message();
}
