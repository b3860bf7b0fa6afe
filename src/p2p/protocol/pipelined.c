#include "p2p/protocol/pipelined.h"

#include "p2p/protocol/grant.h"
#include "p2p/protocol/receive.h"
#include "p2p/protocol/stream.h"

#include <stdlib.h>

/* A pushed message gets no answer, so after this many a rendezvous must show that the receiver's habit still holds. */
enum { INVITATIONS = 15 };

void pipelined_note_cts(const struct request *send, bool receiver_is_away)
{
    send->link->invited = send->entry.envelope;
    send->link->invitations = receiver_is_away ? INVITATIONS : 0;
}

static bool is_invited(const struct request *send)
{
    return send->link->invitations && envelope_matches(send->link->invited, send->entry.envelope);
}

/* A rendezvous pays for its handshake by lending the sender's pages. But a peer that computes, or that sends too, is
 * slow to answer, and has probably posted its receive. */
bool pipelined_suits(const struct request *send, size_t bytes)
{
    const struct capabilities *can = &send->link->route.can;

    return bytes <= can->pipelined_limit || (bytes <= can->expected_limit && (send->in_exchange || is_invited(send)));
}

bool pipelined_send(struct request *send)
{
    struct link *link = send->link;

    send->length = buffer_bytes(send->data);
    send->delivery = DELIVERY_LONG;
    while (send->moved < send->length) {
        struct control header = {.kind = send->moved ? FRAME_PIECE : FRAME_PIPELINED,
                                 .length = send->length,
                                 .envelope = send->entry.envelope};

        if (!link_admits(link) || !stream_put_piece(send, &header))
            return false;
        send->stage = STAGE_PIPELINED;
        send->advance = pipelined_send;
    }
    if (route_has_loan(&link->route))
        return false;
    link->invitations -= send->length > link->route.can.pipelined_limit && is_invited(send);
    link_count_message(link, send->length);
    list_remove(&send->entry.order);
    request_finish_empty(send);
    return true;
}

static void begin(struct link *link, const struct control *header, struct request *receive)
{
    struct envelope envelope = header->envelope;

    progress.transfers++;
    grant_note_pushed(link, header->length);
    link->arrival = (struct arrival){.receive = receive, .length = header->length};
    if (receive) {
        receive->stage = STAGE_PIPELINED;
        receive->link = link;
        receive->length = receive_set_status(receive, envelope, header->length);
    } else {
        link->arrival.message = message_new(
            link, envelope, &(struct control){.kind = FRAME_EAGER, .length = header->length}, header->length);
    }
}

void *pipelined_place(struct link *link, const struct control *header)
{
    struct request *receive = posted_claim_direct(header->envelope, header->length);

    begin(link, header, receive);
    return receive ? receive->plain_start : (void *)link->arrival.message->data;
}

static void end(struct arrival arrival)
{
    progress.transfers--;
    if (arrival.receive) {
        request_finish(arrival.receive);
        return;
    }

    struct message *message = arrival.message;
    struct request *late = posted_claim(&message->entry.envelope);

    if (late) {
        receive_take_whole(late, &message->entry.envelope, body_of(message->data, message->held));
        free(message);
    } else {
        unexpected_keep(message);
    }
}

void pipelined_take_frame(struct link *link, const struct control *header, struct body body)
{
    struct arrival *arrival = &link->arrival;

    if (arrival->moved == arrival->length) {
        struct envelope envelope = header->envelope;

        begin(link, header, posted_claim(&envelope));
    }

    struct request *receive = arrival->receive;

    if (!receive && body.data != arrival->message->data)
        memcpy(arrival->message->data + arrival->moved, body.data, body.bytes);
    else if (receive && arrival->moved < receive->length)
        receive_store(receive, arrival->moved, body_cut(body, receive->length - arrival->moved));
    arrival->moved += body.bytes;
    if (arrival->moved == arrival->length)
        end(*arrival);
}
