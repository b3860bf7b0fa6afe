/* Writing frames to one process. A sender reserves a frame and writes into it; a refused reservation is the
 * back-pressure. It then commits the frame or, on a route that coalesces, flushes the route when it sees fit.
 * The commonest case, a short frame on a private ring, is inline. */
#pragma once

#include "transport/shm/segment.h"
#include "transport/stream/network.h"

/* In a burst, asking for the cell this far ahead overlaps taking it back from the reader. */
enum { CELLS_AHEAD = 4 };

/* No route's pipelined_limit or expected_limit is higher. */
enum { PIPELINED_MOST = 1 << 20 };

/* All that the layers above may know of a route. */
struct capabilities {
    bool coalesce;      /* frames gather until route_flush, so that several can share one write */
    bool send_in_place; /* route_lend */
    bool reach_memory;  /* route_read and route_write may work, at either end */
    /* The longest message that is worth sending ahead of its receive, past one eager frame. */
    uint32_t pipelined_limit;
    uint32_t expected_limit; /* the same, if the receive is likely to be posted and its rank to be busy */
    uint32_t piece_limit;    /* of the pieces that a long message is copied in */
    /* How much of a lent message is better copied, to fill the wait for its FIN. */
    uint32_t copied_tail_limit;
    uint32_t remote_limit; /* of one access by remote.h; 0 if there can be none */
};

/* The way to one process. All but `can` belongs to this folder. */
struct route {
    struct capabilities can;
    struct connection *connection; /* if set, the rest is unused, and no cell is ever free */
    struct cell *cells;            /* of the ring in use */
    uint32_t mask;                 /* one less than their number */
    uint32_t next;                 /* the number of the next frame */
    uint32_t cell_limit;           /* frames before this one have a cell, with no need to look */
    uint32_t consumed;             /* as last seen */
    atomic_uint *attention;        /* set if a frame must be followed by a call of route_alert */
    atomic_uint *consumed_word;
    struct mailbox *mailbox;
    int peer;             /* its local rank */
    bool is_private;      /* the ring */
    bool is_urged;        /* it is on the list that presence_flag_urged empties */
    bool is_recycling;    /* the body that was reserved last is a recycled one */
    bool in_exchange;     /* see route_note_exchange */
    uint8_t traffic;      /* frames in the pair ring, until they are enough for a private one */
    uint32_t wanted_span; /* in the pool, of the last frame that was asked for */
    struct route *next_urged;

    /* For pool.c. */
    struct pool_loan *oldest_loan, *newest_loan;
    struct list borrowing;
    uint32_t blocks_held;
    uint32_t own_block_room; /* at the end of its newest loan, where no other route's bodies go */

    /* For distance.c. */
    int remoteness;    /* above 0 if the peer's core has lately seemed to share no cache with this one */
    uint32_t ungauged; /* bytes sent since that was last measured */
    uint32_t beacon;   /* as last seen */

    enum { REACH_UNKNOWN, REACH_WORKS, REACH_REFUSED } reach; /* of single copies */
};

void route_open(struct route *route, int process);
struct frame route_reserve_slowly(struct route *route, size_t header_bytes, size_t body_bytes);
void route_alert(struct route *route);

/* Such a frame can be reserved with no call. It never can on a route that coalesces. */
INLINE bool route_has_quick_room(const struct route *route, size_t header_bytes, size_t body_bytes)
{
    return cell_holds_body(header_bytes, body_bytes) && route->next != route->cell_limit;
}

/* The header is 1 to FRAME_HEADER_LIMIT bytes. Commit a frame before reserving another on any route. */
INLINE struct frame route_reserve(struct route *route, size_t header_bytes, size_t body_bytes)
{
    if (UNLIKELY(!route_has_quick_room(route, header_bytes, body_bytes)))
        return route_reserve_slowly(route, header_bytes, body_bytes);

    struct cell *cell = &route->cells[route->next++ & route->mask];

    prefetch_for_write(&route->cells[(route->next + CELLS_AHEAD) & route->mask]);
    cell->body_bytes = (uint16_t)body_bytes;
    cell->header_bytes = (uint8_t)header_bytes;
    return (struct frame){cell->content, cell->content + header_bytes};
}

INLINE void route_commit(struct route *route, struct frame frame)
{
    RELEASE(CONTAINER_OF(frame.header, struct cell, content)->stamp, stamp_of(route->next - 1));
    fence_light();
    if (UNLIKELY(LOAD(*route->attention)))
        route_alert(route);
}

/* These three are for a route that coalesces. A frame counts as written once it is reserved. */

static inline size_t route_unsent(const struct route *route)
{
    return connection_unsent(route->connection);
}

/* What does not leave at once stalls the route, and follows by itself during polls. */
static inline void route_flush(struct route *route)
{
    connection_push(route->connection);
}

static inline bool route_is_stalled(const struct route *route)
{
    return route->can.coalesce && route->connection->stalled;
}

/* These three are for a route that sends in place. */

/* As route_reserve, but the body is sent from where it lies. Flush the route at once. */
static inline struct frame route_lend(struct route *route, size_t header_bytes, const void *body, size_t body_bytes,
                                      enum loan loan)
{
    return (struct frame){.header = connection_lend(route->connection, header_bytes, body, body_bytes, loan)};
}

static inline bool route_has_loan(const struct route *route)
{
    return route->can.send_in_place && route->connection->lent.iov_len;
}

/* It is open and not stalled, so a loan would be brief. */
static inline bool route_is_ready(const struct route *route)
{
    return route->connection->used && !route->connection->stalled;
}

/* The peer's core has lately seemed to share no cache with this one. */
static inline bool route_is_distant(const struct route *route)
{
    return route->remoteness > 0;
}

/* Before a stream's piece: whether the peer is likely to be sending too, and all of that to fit a core's cache. */
static inline void route_note_exchange(struct route *route, bool in_exchange)
{
    route->in_exchange = in_exchange;
}

/* Asked for each piece of a stream: would it get to the peer faster through memory than from cache to cache? */
bool route_prefers_nontemporal(struct route *route, size_t body_bytes);

/* Marks the frame just committed as one that the peer should act on even if it is outside MPI. */
void route_urge(struct route *route);

/* True if the frame that was last refused would fit now. If not, those who hold the room are asked to say when
 * they have polled. */
bool route_await_room(struct route *route);

/* The peer will read no more. */
static inline bool route_closed(const struct route *route)
{
    return !route->connection && LOAD(route->mailbox->closed);
}

/* Single copies between this process and the peer's address space. After one fails, they are ruled out. */
static inline bool route_may_copy(const struct route *route)
{
    return route->can.reach_memory && route->reach != REACH_REFUSED;
}

bool route_read(struct route *route, void *to, uint64_t from, size_t bytes);
bool route_write(struct route *route, uint64_t to, const void *from, size_t bytes);
