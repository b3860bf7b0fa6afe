#include "p2p/protocol/stream.h"

#include "p2p/match/posted.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/body.h"

enum {
    PIECE_LEAST = 4 << 10,
    /* An exchange keeps both cores busy with no pipeline, and on a distant route each piece is dear. */
    SHORT_STREAM = 16 << 10,
    DISTANT_PIECE_LEAST = 32 << 10,
    CACHED_STREAM_MOST = 384 << 10,
    /* After this much a stream lets other links, and arrivals, have their turn. */
    BYTES_IN_A_TURN = 512 << 10,
};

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

static bool is_part_of_exchange(const struct request *send)
{
    bool receives_too =
        send->in_exchange || message_is_expected() || progress.transfers > (send->stage == STAGE_MOVING);

    /* Data with gaps is likely to be unpacked in short runs too, and those come slowly from a distant cache. */
    return receives_too && buffer_is_direct(send->data) && send->length > SHORT_STREAM &&
           send->length <= CACHED_STREAM_MOST;
}

/* Reserves a frame for the next piece of a stream, and fills in its body. */
static struct frame fill_piece(struct link *link, const struct request *send, size_t header_bytes, size_t bytes)
{
    const char *from = address_add(buffer_start(send->data), (int64_t)send->moved);

    if (lends(send))
        return route_lend(&link->route, header_bytes, from, bytes,
                          bytes_to_fin(send) ? LOAN_UNTIL_RECEIVED : LOAN_UNTIL_SENT);

    route_note_exchange(&link->route, is_part_of_exchange(send));

    struct frame frame = route_reserve(&link->route, header_bytes, bytes);

    if (frame.header)
        body_load(&link->route, frame.body, send->data, send->moved, bytes);
    return frame;
}

/* The receiver copies one piece out while the sender copies the next one in, but each piece has its cost. The sum
 * is least where the piece grows as the root of the length. */
static size_t piece_bytes(const struct request *send)
{
    if (send->link->route.can.send_in_place)
        return lends(send) && send->delivery != DELIVERY_SHORT ? FRAME_LENT_LIMIT : FRAME_BODY_LIMIT;

    const struct route *route = &send->link->route;
    size_t piece = route_is_distant(route) && is_part_of_exchange(send) ? DISTANT_PIECE_LEAST : PIECE_LEAST;
    size_t limit = route->can.piece_limit;

    while (piece < limit && piece * piece < send->length * PIECE_LEAST)
        piece *= 2;
    return MIN(piece, limit);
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
