/* The messages of a window. They travel on a channel of its own team that counts as urgent.
 *
 * An active message is a header, then the strides of the target's datatype unless that is one run, then any data. A
 * longer operation is several active messages, except a put or a get of one run: that data is a message of its own,
 * sent from its place and received into its place. A target serves one origin's active messages in the order sent and
 * replies in that order too, so accumulates stay ordered and no message needs a number. */
#pragma once

#include "base/float_mode.h"
#include "p2p/p2p.h"
#include "rma/update.h"

enum window_tag {
    TAG_AM = TAG_BLOCKING + 1, /* an empty one only wakes the server */
    TAG_PAYLOAD,               /* follows AM_PUT_LONG */
    TAG_REPLY,                 /* what was got or fetched, which is empty if it was refused; or an answer */
    TAG_POST,                  /* from MPI_Win_post */
};

enum am_kind {
    AM_NOTHING,
    AM_PUT,
    AM_PUT_LONG,
    AM_GET,
    AM_ACCUMULATE,
    AM_FETCH,
    /* These two stand for window_lock_try_bypass and its result. They are never parked, and have no reply. */
    AM_TRY_BYPASS,
    AM_TRY_BYPASS_LATER, /* to the origin, with the nanoseconds in `bytes` */
};

/* These ride on AM_NOTHING, or on a put or an accumulate. They wait until all the origin's earlier active messages are
 * complete. */
enum am_ending {
    ENDING_UNLOCK = 1,   /* of the origin's claim, or else of its flag */
    ENDING_COMPLETE = 2, /* MPI_Win_complete */
    ENDING_ANSWER = 4,   /* reply with an int: OK, or the error of a put or an accumulate since the last answer */
};

struct active_message {
    uint32_t kind : 3;
    uint32_t lock : 2; /* to be granted first */
    uint32_t endings : 3;
    uint32_t op : 5, basic : 8; /* a put or a get is of bytes */
    uint32_t stride_count : 11;
    float_mode mode;             /* of the origin's call */
    int64_t displacement, shift; /* in the target's units, and in bytes */
    uint64_t bytes;
    struct stride strides[];
};

enum { AM_LIMIT = UPDATE_LIMIT };

_Static_assert(OP_SWAP < 1 << 5 && BUILTIN_TYPE_END <= 1 << 8 && AM_LIMIT / sizeof(struct stride) < 1 << 11,
               "an active message's fields are wide enough");

static inline char *am_data(const struct active_message *am)
{
    return (char *)(am->strides + am->stride_count);
}

static inline struct address peer_address(const struct peer *peer, enum window_tag tag)
{
    return address_in(&peer->window->comm->team, CHANNEL_ACROSS, peer->rank, tag);
}

static inline struct route *peer_route(const struct peer *peer)
{
    return &link_to(peer_address(peer, TAG_AM).process)->route;
}

/* A send or a receive that has yet to be started. */
static inline struct request *peer_send_new(const struct peer *peer, enum window_tag tag, struct buffer data)
{
    return send_new(&peer->window->comm->team, peer_address(peer, tag), data, SEND_STANDARD);
}

static inline struct request *window_receive_new(struct window *window, int source, enum window_tag tag,
                                                 struct buffer data)
{
    struct team *team = &window->comm->team;

    return receive_new(team, envelope_wanted(team, CHANNEL_ACROSS, source, tag), data);
}
