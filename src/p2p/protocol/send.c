#include "p2p/protocol/send.h"

#include "base/error.h"
#include "p2p/progress/progress.h"
#include "p2p/protocol/matcher.h"
#include "p2p/protocol/pipelined.h"
#include "p2p/protocol/rendezvous.h"

/* With the ring, this bounds what one sender adds to a receiver that is over its budget. */
enum { ALLOWANCE = 128 << 10 };

size_t send_at_once_below;

static void cancel(struct request *send)
{
    if (send->stage == STAGE_QUEUED) {
        list_remove(&send->entry.order);
        request_finish_cancelled(send);
    } else if (send->stage == STAGE_OFFERED) {
        transfer_cancel(send);
    }
}

const struct request_kind send_kind = {.start = send_start, .cancel = cancel};

struct request *send_new(struct team *team, struct address to, struct buffer data, enum send_mode mode)
{
    struct request *send = request_new(&send_kind, team, data);

    send->sending = true;
    send->mode = mode;
    send->link = link_to(to.process);
    send->entry.envelope = to.envelope;
    return send;
}

int send_start(struct request *send)
{
    struct link *link = send->link;
    size_t bytes = buffer_bytes(send->data);

    if ((bytes <= eager_limit() || push_suits(send)) && !fabric_matches(send->entry.envelope)) {
        if (link->allowance <= 0) {
            transport_look_everywhere();
            transport_poll(receive_frame);
            if (!link->throttled && outbox_in_order(link) && link_admits(link))
                link->allowance = ALLOWANCE;
        }
        link->allowance -= (int64_t)bytes + MESSAGE_OVERHEAD;
    }
    outbox_add_send(send);
    progress_publish();
    return OK;
}

OUT_OF_LINE struct request *send_post(struct team *team, struct address to, struct buffer data, enum send_mode mode)
{
    struct request *send = send_new(team, to, data, mode);

    send_start(send);
    return send;
}
