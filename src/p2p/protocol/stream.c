#include "p2p/protocol/stream.h"

#include "base/copy.h"
#include "p2p/protocol/rendezvous.h"

enum {
    SHORT_PIECE = 16 << 10,
    /* After this much a stream lets other links, and arrivals, have their turn. */
    BYTES_IN_A_TURN = 512 << 10,
};

static void load_for_remote_core(struct buffer data, size_t offset, uint8_t *body, size_t bytes)
{
    uint8_t packed[PAGE_BYTES];

    if (buffer_is_direct(data)) {
        copy_nontemporal(body, buffer_start(data) + offset, bytes);
    } else {
        for (size_t at = 0; at < bytes; at += sizeof packed) {
            buffer_pack(data, offset + at, packed, MIN(bytes - at, sizeof packed));
            copy_nontemporal(body + at, packed, MIN(bytes - at, sizeof packed));
        }
    }
    copy_nontemporal_end();
}

static bool lends(const struct request *send)
{
    return send->link->route.can.send_in_place && buffer_is_direct(send->data);
}

static bool gets_fin(const struct request *send)
{
    return send->delivery == DELIVERY_WITH_FIN;
}

/* How much of what is still to be sent the FIN will be for. */
static size_t bytes_to_fin(const struct request *send)
{
    return gets_fin(send) ? bytes_under_fin(send) - MIN(send->moved, bytes_under_fin(send)) : 0;
}

/* Reserves a frame for the next piece of a stream, and fills in its body. */
static struct frame fill_piece(struct link *link, const struct request *send, size_t header_bytes, size_t bytes)
{
    const char *from = address_add(buffer_start(send->data), (int64_t)send->moved);

    if (lends(send))
        return route_lend(&link->route, header_bytes, from, bytes,
                          bytes_to_fin(send) ? LOAN_UNTIL_RECEIVED : LOAN_UNTIL_SENT);

    struct frame frame = route_reserve(&link->route, header_bytes, bytes);

    if (!frame.header)
        return frame;
    if (bytes >= PAGE_BYTES && route_prefers_nontemporal(&link->route, frame, bytes))
        load_for_remote_core(send->data, send->moved, frame.body, bytes);
    else if (buffer_is_direct(send->data))
        copy_piece(frame.body, from, bytes, send->length);
    else
        buffer_pack(send->data, send->moved, frame.body, bytes);
    return frame;
}

/* The receiver copies one piece out while the sender copies the next one in, but each piece has its cost. */
static size_t piece_bytes(const struct request *send)
{
    if (send->link->route.can.send_in_place)
        return lends(send) && send->delivery != DELIVERY_SHORT ? FRAME_LENT_LIMIT : FRAME_BODY_LIMIT;
    return send->length <= 8 * (size_t)SHORT_PIECE ? SHORT_PIECE : FRAME_BODY_LIMIT;
}

bool stream_put_piece(struct request *send, const struct control *header)
{
    struct link *link = send->link;
    size_t left = bytes_to_fin(send) ? bytes_to_fin(send) : send->length - send->moved;
    size_t header_bytes = control_bytes(header->kind), bytes = MIN(left, piece_bytes(send));
    struct frame frame = fill_piece(link, send, header_bytes, bytes);

    if (!frame.header)
        return false;
    memcpy(frame.header, header, header_bytes);
    link_commit(link, frame, header_bytes, bytes, FLUSH_NOW);
    if (envelope_is_urgent(send->entry.envelope))
        route_urge(&link->route);
    send->moved += bytes;
    return true;
}

bool stream_send(struct request *send)
{
    struct link *link = send->link;

    while (send->moved < send->length) {
        size_t before = send->moved;

        if (route_is_stalled(&link->route) || link->streamed >= BYTES_IN_A_TURN ||
            !stream_put_piece(send, &(struct control){.kind = FRAME_DATA, .id = send->peer_id}))
            return false;
        link->streamed += send->moved - before;
    }
    /* A stalled route may still have the last piece on loan. */
    if (route_is_stalled(&link->route))
        return false;
    list_remove(&send->entry.order);
    if (gets_fin(send))
        send->stage = STAGE_AWAITING_FIN;
    else
        rendezvous_finish(send);
    return true;
}
