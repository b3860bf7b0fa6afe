/* The headers of frames. A short message travels whole in an eager frame, and a middling one is pipelined. Any other
 * goes by rendezvous: request to send, clear to send, finish.
 *
 *   sender                receiver
 *   RTS  -------------->  matches, now or later, then one of
 *        <-------------   FIN      the RTS held the data, or the receiver has read it by a single copy or RDMA
 *        <-------------   CTS      and then
 *   DATA ... ---------->           in pieces; a FIN covers those sent in place. Or
 *   WRITE_FIN --------->           after a single copy by the sender
 *
 * CANCEL asks for an RTS back, and CANCELLED grants that; if it was matched first, the transfer just goes on.
 * THROTTLE asks a peer to send only RTS frames, with no data in them, until RESUME. */
#pragma once

#include "p2p/core/envelope.h"
#include "transport/frame.h"

/* The first byte of a header is its kind, plus a slot of the header cache in the first two. */
enum { HEADER_SLOTS = 8 };

enum frame_kind {
    FRAME_EAGER_CACHED = 0,             /* the slot's envelope */
    FRAME_EAGER_NEW_TAG = HEADER_SLOTS, /* the slot's envelope, with the tag that follows */
    FRAME_EAGER = 2 * HEADER_SLOTS,     /* an envelope follows */
    FRAME_RTS,
    FRAME_CTS,
    FRAME_DATA,
    FRAME_FIN,
    FRAME_WRITE_FIN,
    FRAME_CANCEL,
    FRAME_CANCELLED,
    FRAME_THROTTLE,
    FRAME_RESUME,
    FRAME_MATCHED,   /* see fabric/matching.h */
    FRAME_PIPELINED, /* see protocol/pipelined.h */
    FRAME_PIECE,
    FRAME_PUBLISHED, /* see protocol/published.h */
    FRAME_GRANT,     /* see protocol/grant.h */
    FRAME_GRANT_RETURN,
};

/* What a CTS asks of a route that sends in place: short pieces, long ones, or long ones that the receiver answers with
 * a FIN. Until that comes the transport may read the sender's buffer, which saves a copy and costs a message. */
enum delivery { DELIVERY_SHORT, DELIVERY_LONG, DELIVERY_WITH_FIN };

/* Why a message goes by rendezvous: for its length or mode; only for the receiver's budget; or as a SEND_LOSS. */
enum motive { MOTIVE_PLAIN, MOTIVE_WITHHELD, MOTIVE_LOSS };

/* Every other header is the first so many bytes of this. */
struct __attribute__((packed, may_alias)) control {
    uint8_t kind;
    uint32_t id;      /* the request that it is for; the sender's own in RTS and CANCEL; bytes in GRANT */
    uint64_t length;  /* RTS, PIPELINED: of the message. CTS: of the part that fits */
    uint64_t address; /* of the buffer, if a single copy or RDMA may reach it. Otherwise 0 */
    union __attribute__((packed)) {
        struct __attribute__((packed)) {
            uint32_t receive_id; /* CTS */
            uint8_t delivery;
            uint8_t is_away; /* the receiver was outside MPI, so its progress thread had to be woken */
        };
        struct envelope envelope; /* RTS, MATCHED, PIPELINED and PUBLISHED */
    };
    uint8_t motive; /* RTS */
    uint64_t key;   /* RTS: for RDMA */
};

static inline size_t control_bytes(enum frame_kind kind)
{
    if (kind == FRAME_RTS)
        return sizeof(struct control);
    if (kind == FRAME_MATCHED || kind == FRAME_PIPELINED || kind == FRAME_PUBLISHED)
        return offsetof(struct control, motive);
    return kind == FRAME_CTS ? offsetof(struct control, is_away) + 1 : offsetof(struct control, length);
}
