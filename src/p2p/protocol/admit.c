#include "p2p/protocol/admit.h"

#include "p2p/protocol/loss.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/receive.h"
#include "p2p/wire/link.h"

static bool is_owed_fin(const struct request *send)
{
    return send->stage == STAGE_AWAITING_FIN || (send->stage == STAGE_MOVING && send->delivery == DELIVERY_WITH_FIN);
}

/* The transfer that a frame is about, if it is under way with that process. */
static const struct request *transfer_named(const struct control *header, int process, bool sending)
{
    const struct request *request = table_find(&request_table, header->id);

    if (!request || request->state != REQUEST_ACTIVE || request->sending != sending)
        return NULL;

    bool expects = sending ? request->stage == STAGE_AWAITING_CTS || request->stage == STAGE_CANCELLING ||
                                 (header->kind == FRAME_FIN && is_owed_fin(request))
                           : request->stage == STAGE_MOVING;

    return expects && request->link->process == process ? request : NULL;
}

static bool admit_data(const struct request *receive, size_t bytes, void **place)
{
    if (!receive || !bytes || bytes > receive->length - receive->moved)
        return false;
    if (receive->plain_room)
        *place = receive->plain_start + receive->moved;
    return true;
}

bool admit_frame(int process, const uint8_t *header, size_t header_bytes, size_t body_bytes, void **place)
{
    const struct control *control = (const struct control *)header;
    const struct request *send;

    if (*header <= FRAME_EAGER)
        return header_bytes == header_length(*header) && body_bytes <= EAGER_LIMIT_MOST;
    if (header_bytes != control_bytes(*header))
        return false;
    switch (*header) {
    case FRAME_RTS:
        if (control->motive != MOTIVE_PLAIN)
            return !body_bytes && control->length <= PIPELINED_MOST;
        return !body_bytes || (body_bytes == control->length && body_bytes <= EAGER_LIMIT_MOST);
    case FRAME_PIPELINED:
        if (!body_bytes || body_bytes != control->length || body_bytes > PIPELINED_MOST)
            return false;
        *place = pipelined_place(link_to(process), control);
        return true;
    case FRAME_DATA:
        return admit_data(transfer_named(control, process, false), body_bytes, place);
    case FRAME_CTS:
        send = transfer_named(control, process, true);
        return !body_bytes && send && control->delivery <= DELIVERY_WITH_FIN && control->length &&
               control->length <= buffer_bytes(send->data);
    case FRAME_FIN:
    case FRAME_CANCELLED:
        return !body_bytes && transfer_named(control, process, true);
    case FRAME_CANCEL:
    case FRAME_THROTTLE:
    case FRAME_RESUME:
    case FRAME_GRANT:
    case FRAME_GRANT_RETURN:
    case FRAME_MATCHED:
        return !body_bytes;
    default:
        return false;
    }
}

const struct frame_sink frame_sink = {admit_frame, receive_frame, loss_hear};
