#include "p2p/protocol/send.h"

#include "base/error.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/outbox.h"
#include "transport/remote.h"

/* With what the route holds, this bounds what one sender adds to a receiver that is over its budget. */
enum { ALLOWANCE = 128 << 10 };

static void cancel(struct request *send)
{
    if (send->stage == STAGE_QUEUED) {
        list_remove(&send->entry.order);
        exposure_end(&send->exposure);
        request_finish_cancelled(send);
    } else if (send->stage == STAGE_AWAITING_CTS) {
        rendezvous_cancel(send);
    }
}

const struct request_kind send_kind = {.start = send_start, .cancel = cancel};

static bool send_by_protocol(struct request *send)
{
    return protocol_select(send)(send);
}

struct request *send_new(struct team *team, struct address to, struct buffer data, enum send_mode mode)
{
    struct request *send = request_new(&send_kind, team, data);

    send->sending = true;
    send->mode = mode;
    send->in_exchange = false;
    send->exposure = (struct exposure){0};
    send->advance = send_by_protocol;
    send->link = link_to(to.process);
    send->entry.envelope = to.envelope;
    return send;
}

/* A poll here may find a message whose receive is about to be posted, and so have it copied twice. Inside a node every
 * poll looks at every link, so one since the last renewal will do. */
static void allowance_renew(struct link *link)
{
    if (!link->route.can.reach_memory || link->allowed_at == progress.frames_received) {
        transport_look_everywhere();
        transport_poll(receive_frame);
    }
    link->allowed_at = progress.frames_received;
    if (!link->throttled && outbox_in_order(link) && link_admits(link))
        link->allowance = ALLOWANCE;
}

static bool newest_receive_exceeds(size_t bytes)
{
    return !match_empty(&posted) && buffer_bytes(request_of_node(posted.order.previous)->data) > bytes;
}

int send_start(struct request *send)
{
    struct link *link = send->link;
    size_t bytes = buffer_bytes(send->data);

    /* Before the poll, which may match that receive. A persistent send remembers. */
    if (UNLIKELY(bytes > link->route.can.pipelined_limit))
        send->in_exchange |= newest_receive_exceeds(link->route.can.pipelined_limit);
    if ((bytes <= eager_limit() || send_could_go_ahead(send)) && !matching_is_offloaded(send->entry.envelope)) {
        if (link->allowance <= 0)
            allowance_renew(link);
        link->allowance -= (int64_t)bytes + MESSAGE_OVERHEAD;
    }
    send->advance = send_by_protocol;
    outbox_add_send(send);
    return OK;
}

OUT_OF_LINE struct request *send_post(struct team *team, struct address to, struct buffer data, enum send_mode mode)
{
    struct request *send = send_new(team, to, data, mode);

    send_start(send);
    return send;
}
