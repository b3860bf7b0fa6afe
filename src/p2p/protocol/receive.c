#include "p2p/protocol/receive.h"

#include "p2p/protocol/fetch.h"
#include "p2p/protocol/grant.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/published.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/body.h"
#include "p2p/wire/outbox.h"

static int restart(struct request *receive)
{
    receive->stage = STAGE_QUEUED;
    receive_start(receive);
    return OK;
}

static void cancel(struct request *receive)
{
    if (receive->stage == STAGE_IN_FABRIC) {
        matcher.calls->cancel(receive);
    } else if (receive->stage == STAGE_QUEUED) {
        match_remove(&posted, &receive->entry);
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

INLINE void store(struct request *receive, size_t offset, struct body body)
{
    if (!receive->combining) {
        buffer_write(receive->data, offset, body.data, body.bytes);
        return;
    }

    float_mode own = float_mode_enter(receive->combining->mode);

    combine(receive, offset, body.data, body.bytes);
    float_mode_leave(receive->combining->mode, own);
}

void receive_store(struct request *receive, size_t offset, struct body body)
{
    if (!receive->plain_room)
        store(receive, offset, body);
    else if (body.data != receive->plain_start + offset)
        (route_is_distant(&receive->link->route) ? copy_distant_piece : copy_piece)(
            receive->plain_start + offset, body.data, body.bytes, bytes_under_way(receive->length));
}

OUT_OF_LINE void receive_take_whole(struct request *receive, const struct envelope *envelope, struct body body)
{
    store(receive, 0, body_cut(body, receive_set_status(receive, *envelope, body.bytes)));
    request_finish(receive);
}

static void take_rts(struct request *receive, struct link *link, const struct control *rts, struct body body)
{
    struct envelope envelope = rts->envelope;

    if (body.bytes < rts->length) {
        receive_set_status(receive, envelope, rts->length);
        rendezvous_receive(receive, link, rts);
        return;
    }
    outbox_add_control(link, (struct control){.kind = FRAME_FIN, .id = rts->id},
                       envelope_is_urgent(receive->entry.envelope));
    if (rts->motive == MOTIVE_LOSS)
        request_finish_lost(receive);
    else
        receive_take_whole(receive, &envelope, body);
}

struct message *receive_probe(const struct team *team, struct envelope wanted, bool take)
{
    if (matching_is_offloaded(wanted))
        return matcher.calls->probe(team, wanted, take);

    struct message *message = unexpected_find(wanted);

    if (message && take)
        match_remove(&unexpected, &message->entry);
    return message;
}

OUT_OF_LINE void receive_message(struct request *receive, struct message *message)
{
    if (message->header.kind == FRAME_MATCHED) {
        matcher.calls->collect(receive, message);
        return;
    }
    if (message->rts && message->rts->fetched) {
        fetch_deliver(message->rts, receive);
        return;
    }
    if (message->rts)
        take_rts(receive, message->link, &message->header, body_of(message->data, message->held));
    else if (message->header.kind == FRAME_PUBLISHED)
        published_receive(receive, message->link, &message->header);
    else
        receive_take_whole(receive, &message->entry.envelope, body_of(message->data, message->held));
    unexpected_free(message);
}

static OUT_OF_LINE void take_control(struct link *link, const struct control *header, struct body body)
{
    struct envelope envelope;
    struct request *receive;

    switch (header->kind) {
    case FRAME_RTS:
    case FRAME_PUBLISHED:
        if (header->kind == FRAME_RTS && header->motive == MOTIVE_WITHHELD)
            grant_note_withheld(link, header->length);
        envelope = header->envelope;
        receive = posted_claim(&envelope);
        if (!receive)
            unexpected_add(link, envelope, header, body);
        else if (header->kind == FRAME_RTS)
            take_rts(receive, link, header, body);
        else
            published_receive(receive, link, header);
        break;
    case FRAME_PIPELINED:
    case FRAME_PIECE:
        pipelined_take_frame(link, header, body);
        break;
    case FRAME_CANCEL:
        unexpected_cancel(link, header->id);
        break;
    case FRAME_MATCHED:
        if (matcher.calls)
            matcher.calls->take_ticket(link, header);
        break;
    case FRAME_GRANT:
    case FRAME_GRANT_RETURN:
        grant_take_frame(link, header);
        break;
    case FRAME_THROTTLE:
    case FRAME_RESUME:
        link->throttled = header->kind == FRAME_THROTTLE;
        link->allowance = 0;
        break;
    default:
        rendezvous_take_frame(header, body);
    }
}

static OUT_OF_LINE void keep_eager(struct link *link, const struct envelope *envelope, struct body body)
{
    unexpected_add(link, *envelope, &(struct control){.kind = FRAME_EAGER, .length = body.bytes}, body);
}

inline __attribute__((always_inline)) bool receive_frame(int process, const uint8_t *header, struct body body)
{
    struct link *link = link_to(process);

    progress.frames_received++;
    if (UNLIKELY(*header > FRAME_EAGER)) {
        uint64_t finished = requests_finished;

        take_control(link, (const struct control *)header, body);
        return finished == requests_finished || message_is_expected();
    }

    const struct envelope *envelope = header_read(&link->received, header);
    struct request *receive = posted_claim(envelope);

    if (UNLIKELY(!receive)) {
        keep_eager(link, envelope, body);
        return true;
    }
    if (LIKELY(body.bytes <= receive->plain_room)) {
        copy_short(receive->plain_start, body.data, body.bytes);
        receive->status = (struct status){envelope->source, envelope->tag, body.bytes, body.bytes, OK, false};
        request_finish(receive);
    } else {
        receive_take_whole(receive, envelope, body);
    }
    /* With no receive left, the next message would be copied twice; the caller is likely to post one soon. */
    return message_is_expected();
}
