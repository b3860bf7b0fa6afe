/* The heads of frames. A short message travels whole, as one of the three eager frames. Any other is offered:
 *
 *   sender                receiver
 *   OFFER  ------------>  matches, now or later, then one of
 *          <-----------   TAKEN    the offer held the data, or the receiver has read it by a single copy
 *          <-----------   ACCEPT   and then
 *   DATA ... ---------->             in pieces; TAKEN is the receipt for one sent in place. Or
 *   WRITTEN ----------->             after a single copy by the sender
 *
 * CANCEL asks for an offer back, and CANCELLED grants that; if it was matched first, the transfer just goes on.
 * THROTTLE asks a peer to send offers only, with no data in them, until RESUME. */
#pragma once

#include "p2p/core/envelope.h"
#include "transport/frame.h"

/* The first byte of a head is its kind, plus a slot of the header cache in the first two. */
enum { HEADER_SLOTS = 8 };

enum frame_kind {
    FRAME_EAGER_CACHED = 0,             /* the slot's envelope */
    FRAME_EAGER_NEW_TAG = HEADER_SLOTS, /* the slot's envelope, with the tag that follows */
    FRAME_EAGER = 2 * HEADER_SLOTS,     /* an envelope follows */
    FRAME_OFFER,
    FRAME_ACCEPT,
    FRAME_DATA,
    FRAME_TAKEN,
    FRAME_WRITTEN,
    FRAME_CANCEL,
    FRAME_CANCELLED,
    FRAME_THROTTLE,
    FRAME_RESUME,
    FRAME_MATCHED, /* see fabric_match.h */
    FRAME_PUSHED,  /* see push.h */
    FRAME_PIECE,
};

/* What the receiver takes from a route that sends in place: short pieces; long ones; or long ones, for which it gives a
 * receipt. Until that comes the transport may read the sender's buffer, which saves a copy and costs a message. */
enum welcome { WELCOME_SHORT, WELCOME_LONG, WELCOME_WITH_RECEIPT };

/* Why a message goes by rendezvous: for its length or mode; only for the receiver's budget; or as a SEND_LOSS. */
enum motive { MOTIVE_PLAIN, MOTIVE_WITHHELD, MOTIVE_LOSS };

/* Every other head is the first so many bytes of this. */
struct __attribute__((packed, may_alias)) control {
    uint8_t kind;
    uint32_t id;      /* the request that it is for; the sender's own in OFFER and CANCEL */
    uint64_t length;  /* OFFER, PUSHED: of the message. ACCEPT: of the part that fits */
    uint64_t address; /* of the buffer, if a single copy may reach it. Otherwise 0 */
    union __attribute__((packed)) {
        struct __attribute__((packed)) {
            uint32_t receive_id; /* ACCEPT */
            uint8_t welcome;
        };
        struct envelope envelope; /* OFFER, MATCHED and PUSHED */
    };
    uint8_t motive; /* OFFER */
};

static inline size_t control_bytes(enum frame_kind kind)
{
    if (kind == FRAME_OFFER || kind == FRAME_MATCHED || kind == FRAME_PUSHED)
        return offsetof(struct control, motive) + (kind == FRAME_OFFER);
    return kind == FRAME_ACCEPT ? offsetof(struct control, welcome) + 1 : offsetof(struct control, length);
}
