/* Writing frames to the rings of other mailboxes. */
#include "transport/shm/shm.h"

#include "base/clock.h"
#include "boot/boot.h"
#include "transport/presence.h"

#include <linux/mman.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* A writer earns its own ring by this many frames, each kibibyte counting as one more. */
enum { TRAFFIC_FOR_OWN_RING = 48 };

/* While the reader keeps up, bodies much shorter than this stay in this much of the area, which stays cached. */
enum { WARM_BYTES = 32 << 10 };

/* A line comes in under 60 nanoseconds from a core that shares a cache with this one, and in over 100 from others. */
enum { REMOTE_NANOSECONDS = 80, GAUGE_EVERY = 128 << 10, GAUGE_WHEN_SURE = 1 << 20, REMOTENESS_MEMORY = 4 };

enum { CELLS_IN_BATCH = 8 };

bool shm_in_burst;
struct route *route_to_make_ready;
static uint32_t span_to_make_ready;

void shm_route_open(struct route *route, int process)
{
    static atomic_uint always = 1;
    struct mailbox *mailbox = segment_mailbox(process);

    /* The round trip is short, so the third copy of an unexpected message soon outweighs it. */
    *route = (struct route){.can = {.reach_memory = true, .pipelined_limit = process == job.rank ? 0 : 128 << 10},
                            .ring = &mailbox->rings[SHARED_RING],
                            .attention = LOAD(segment->fenced) ? &always : &mailbox->asleep.word,
                            .mailbox = mailbox};
}

static bool route_is_shared(const struct route *route)
{
    return route->ring == &route->mailbox->rings[SHARED_RING];
}

static void look_at_reader(struct route *route)
{
    route->consumed.cells = ACQUIRE(route->ring->consumed_cells);
    route->consumed.bytes = ACQUIRE(route->ring->consumed_bytes);
}

static bool ends_in_free_room(const struct route *route, struct ring_position end)
{
    return end.cells - route->consumed.cells <= RING_CELLS && end.bytes - route->consumed.bytes <= RING_BYTES;
}

static bool should_rewind(struct route *route, uint32_t at, uint32_t span)
{
    uint32_t offset = at % RING_BYTES;

    if (offset + span > RING_BYTES)
        return true;
    /* In a burst there has been no time to take the lines back from the reader's cache, and cold ones are faster. */
    if (span > WARM_BYTES / 4 || offset % WARM_BYTES + span < WARM_BYTES || route == route_to_make_ready)
        return false;
    look_at_reader(route);
    return at - route->consumed.bytes <= WARM_BYTES / 4;
}

/* Where a frame that begins at `start` would end, if there is room for it. `span` is its part of the body area. */
static bool find_room(struct route *route, struct ring_position start, uint32_t span, struct ring_position *end)
{
    bool rewind = span && should_rewind(route, start.bytes, span);

    *end = (struct ring_position){start.cells + 1, (rewind ? ring_rewind(start.bytes) : start.bytes) + span};
    if (ends_in_free_room(route, *end))
        return true;
    look_at_reader(route);
    return ends_in_free_room(route, *end);
}

/* Writes to the lines that the next such body will take, so that they leave the reader's cache now and not then. */
OUT_OF_LINE void route_make_ready(void)
{
    struct route *route = route_to_make_ready;
    struct ring_position end;

    route_to_make_ready = NULL;
    if (find_room(route, route->next, span_to_make_ready, &end))
        for (uint32_t at = end.bytes - span_to_make_ready; at != end.bytes; at += CACHE_LINE)
            *(volatile uint8_t *)&route->ring->bodies[at % RING_BYTES] = 0;
}

/* Some cores overlap the fetches of lines that the reader holds only for stores that come close together, and
 * not for prefetches. So in a burst the first frame of each batch of cells writes to all of the next batch.
 * Returns the route's `cell_limit`. */
static uint32_t take_back_cells(struct route *route, uint32_t cell)
{
    uint32_t batch = (cell / CELLS_IN_BATCH + 1) * CELLS_IN_BATCH, batch_end = batch + CELLS_IN_BATCH;

    if (batch_end - route->consumed.cells > RING_CELLS)
        look_at_reader(route);
    if (batch_end - route->consumed.cells > RING_CELLS)
        return route->consumed.cells + RING_CELLS;
    if (cell % CELLS_IN_BATCH == 0) {
        for (uint32_t ahead = batch; shm_in_burst && ahead != batch_end; ahead++)
            cell_take_line(&route->ring->cells[ahead % RING_CELLS]);
        shm_in_burst = true;
    }
    return batch;
}

/* Long bodies and bursts that leave the warm part soon go all the way round, and one call brings those pages in faster
 * than a fault for each. */
static void populate_bodies(struct route *route)
{
    enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which Linux refuses before 5.14 */
    uint8_t *bodies = route->ring->bodies;

    route->populated = true;
    madvise(bodies - (uintptr_t)bodies % (unsigned)getpagesize(), RING_BYTES, POPULATE_WRITE);
}

static bool claim_shared(struct route *route, uint32_t span, struct ring_position *start, struct ring_position *end)
{
    /* Others move the ring on, so what was seen of the reader earlier may be any number of wraps old. */
    for (;;) {
        look_at_reader(route);
        *start = ACQUIRE(route->ring->reserved);

        bool fits = find_room(route, *start, span, end);
        struct ring_position latest = ACQUIRE(route->ring->reserved);

        if (fits ? atomic_compare_exchange_weak(&route->ring->reserved, start, *end) : latest.cells == start->cells)
            return fits;
    }
}

static struct frame reserve(struct route *route, size_t header_bytes, size_t body_bytes)
{
    struct ring_position start = route->next, end;
    uint32_t span = cell_holds_body(header_bytes, body_bytes) ? 0 : (uint32_t)round_up(body_bytes, CACHE_LINE);
    bool shared = route_is_shared(route);

    if (shared ? !claim_shared(route, span, &start, &end) : !find_room(route, start, span, &end)) {
        route->refused_span = span;
        return (struct frame){NULL, NULL};
    }
    if (!shared && span && span <= MEDIUM_BODY) {
        route_to_make_ready = route;
        span_to_make_ready = span;
    }
    if (!route->populated && !shared && end.bytes % RING_BYTES > WARM_BYTES && (span > MEDIUM_BODY || shm_in_burst))
        populate_bodies(route);
    route->next = end;
    route->cell_limit = shared ? end.cells : take_back_cells(route, start.cells);

    struct cell *cell = &route->ring->cells[start.cells % RING_CELLS];

    cell->body_bytes = (uint16_t)body_bytes;
    cell->sender = (uint16_t)job.local_rank;
    cell->header_bytes = (uint8_t)header_bytes;
    cell->content[CELL_NONTEMPORAL] = false;
    cell->content[CELL_REWOUND] = end.bytes - start.bytes != span;
    return (struct frame){cell->content,
                          span ? route->ring->bodies + (end.bytes - span) % RING_BYTES : cell->content + header_bytes};
}

/* The reader learns of the new ring from a frame with no header, the last through the shared ring, so order holds. */
static void move_to_own_ring(struct route *route)
{
    struct frame notice = reserve(route, 0, 1);

    if (!notice.header)
        return;

    unsigned index = 1 + atomic_fetch_add(&route->mailbox->rings_taken, 1);

    *notice.body = (uint8_t)MIN(index, OWN_RINGS + 1);
    route_commit(route, notice);
    if (index <= OWN_RINGS) {
        route->ring = &route->mailbox->rings[index];
        route->next = route->consumed = (struct ring_position){0, 0};
        route->cell_limit = CELLS_IN_BATCH;
    }
}

OUT_OF_LINE struct frame route_reserve_slowly(struct route *route, size_t header_bytes, size_t body_bytes)
{
    if (route->connection)
        return connection_reserve(route->connection, header_bytes, body_bytes);
    if (route_is_shared(route) && LOAD(route->mailbox->rings_taken) < OWN_RINGS) {
        route->traffic += 1 + (uint32_t)(body_bytes >> 10);
        if (route->traffic >= TRAFFIC_FOR_OWN_RING)
            move_to_own_ring(route);
    }
    return reserve(route, header_bytes, body_bytes);
}

/* Virtual machines hide which cores share a cache, and move them, so this goes by the clock. */
static void gauge_distance(struct route *route)
{
    /* Stores still on their way to the reader would slow the reading of the clock, and so hide the distance. */
    fence_full();
    (void)ACQUIRE(route->ring->beside_beacon);

    clock_now(); /* brings its own code and data back into the cache */

    int64_t before = clock_now(), began = clock_now();
    /* The index is 0, but the core cannot know that, and so does not fetch the line before the clock is read. */
    uint32_t beacon = ACQUIRE((&route->ring->beacon)[(uint64_t)began >> 63]);
    int64_t took = clock_now() - began - (began - before);
    int remoteness = route->remoteness + (took > REMOTE_NANOSECONDS ? 1 : -1);

    /* Unless the reader has written the line, it was not fetched. */
    if (beacon != route->beacon)
        route->remoteness = MIN(MAX(remoteness, -REMOTENESS_MEMORY), REMOTENESS_MEMORY);
    route->beacon = beacon;
    route->ungauged = 0;
}

bool route_prefers_nontemporal(struct route *route, struct frame frame, size_t body_bytes)
{
    if (route->connection)
        return false;
    route->ungauged += (uint32_t)body_bytes;
    if (route->ungauged >= (abs(route->remoteness) < REMOTENESS_MEMORY ? GAUGE_EVERY : GAUGE_WHEN_SURE))
        gauge_distance(route);
    frame.header[CELL_NONTEMPORAL] = route->remoteness > 0;
    return route->remoteness > 0;
}

void route_urge(struct route *route)
{
    if (route->connection)
        return;

    atomic_uint *urgent = &route->ring->urgent;
    unsigned mine = route->next.cells;

    if (!route_is_shared(route)) {
        STORE(*urgent, mine);
        return;
    }
    /* While this frame is unread, a later mark can be at most a lap ahead of it; any other value is stale. */
    for (unsigned latest = ACQUIRE(*urgent);
         mine - ACQUIRE(route->ring->consumed_cells) - 1 < RING_CELLS && latest - mine > RING_CELLS;)
        if (atomic_compare_exchange_weak(urgent, &latest, mine))
            break;
}

static bool has_room(struct route *route)
{
    struct ring_position start = route->next, end;

    look_at_reader(route);
    if (route_is_shared(route))
        start = ACQUIRE(route->ring->reserved);
    return find_room(route, start, route->refused_span, &end);
}

bool route_await_room(struct route *route)
{
    if (route->connection)
        return !route->connection->stalled;
    if (has_room(route))
        return true;
    presence_ask_for_room(route->mailbox);
    return has_room(route);
}
