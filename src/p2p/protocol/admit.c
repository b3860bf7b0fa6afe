#include "p2p/protocol/admit.h"

#include "p2p/protocol/loss.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/receive.h"
#include "p2p/wire/link.h"

static bool is_owed_receipt(const struct request *send)
{
    return send->stage == STAGE_AWAITING_RECEIPT ||
           (send->stage == STAGE_MOVING && send->welcome == WELCOME_WITH_RECEIPT);
}

/* The transfer that a frame is about, if it is under way with that process. */
static const struct request *transfer_named(const struct control *head, int process, bool sending)
{
    const struct request *request = table_find(&request_table, head->id);

    if (!request || request->state != REQUEST_ACTIVE || request->sending != sending)
        return NULL;

    bool expects = sending ? request->stage == STAGE_OFFERED || request->stage == STAGE_CANCELLING ||
                                 (head->kind == FRAME_TAKEN && is_owed_receipt(request))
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

bool admit_frame(int process, const uint8_t *head, size_t head_bytes, size_t body_bytes, void **place)
{
    const struct control *control = (const struct control *)head;
    const struct request *send;

    if (*head <= FRAME_EAGER)
        return head_bytes == header_bytes(*head) && body_bytes <= EAGER_LIMIT_MOST;
    if (head_bytes != control_bytes(*head))
        return false;
    switch (*head) {
    case FRAME_OFFER:
        if (control->motive != MOTIVE_PLAIN)
            return !body_bytes && control->length <= PIPELINED_MOST;
        return !body_bytes || (body_bytes == control->length && body_bytes <= EAGER_LIMIT_MOST);
    case FRAME_PUSHED:
        if (!body_bytes || body_bytes != control->length || body_bytes > PIPELINED_MOST)
            return false;
        *place = pipelined_place(link_to(process), control);
        return true;
    case FRAME_DATA:
        return admit_data(transfer_named(control, process, false), body_bytes, place);
    case FRAME_ACCEPT:
        send = transfer_named(control, process, true);
        return !body_bytes && send && control->welcome <= WELCOME_WITH_RECEIPT && control->length &&
               control->length <= buffer_bytes(send->data);
    case FRAME_TAKEN:
    case FRAME_CANCELLED:
        return !body_bytes && transfer_named(control, process, true);
    case FRAME_CANCEL:
    case FRAME_THROTTLE:
    case FRAME_RESUME:
    case FRAME_MATCHED:
        return !body_bytes;
    default:
        return false;
    }
}

const struct frame_sink frame_sink = {admit_frame, receive_frame, loss_hear};
