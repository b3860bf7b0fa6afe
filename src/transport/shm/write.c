/* Writing frames to the other ranks of the node. */
#include "base/memory.h"
#include "base/stats.h"
#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/pool.h"
#include "transport/shm/recycle.h"
#include "transport/shm/shm.h"

#include <string.h>

_Static_assert(FRAME_HEADER_LIMIT <= sizeof((struct cell *)NULL)->header, "a header leaves room for a body's place");

enum { CELLS_IN_BATCH = 8 };

struct shm_writing shm_writing;

static struct route **routes; /* by local rank */
static atomic_uint always = 1;

/* The reader polls a frame's cell, so a store to it waits for the line, and holds up all stores behind it. The cell of
 * a long body is therefore filled in here, and copied once the body is written. */
static struct {
    struct cell cell;
    struct cell *home;
    atomic_uint *attention; /* the route's own */
} draft;

void shm_open_routes(void)
{
    free(routes);
    routes = memory_zeroed((size_t)job.local_size, sizeof(struct route *));
    pool_open();
    recycling_open();
}

static void use_ring(struct route *route, int ring)
{
    route->is_private = ring != PAIR_RING;
    route->cells = route->is_private ? private_ring(route->peer, ring) : pair_ring(job.local_rank, route->peer);
    route->mask = (route->is_private ? geometry.private_cells : geometry.pair_cells) - 1;
    route->attention = route->is_private ? &route->mailbox->asleep.word : &always;
    route->cell_limit = route->next;
    route->traffic = 0;
}

void shm_route_open(struct route *route, int process)
{
    int peer = segment_rank_of(process);

    /* The round trip is short, so the third copy of an unexpected message soon outweighs it. */
    *route = (struct route){.can = {.reach_memory = true,
                                    .pipelined_limit = process == job.rank ? 0 : 128 << 10,
                                    .piece_limit = MIN(geometry.pool_bytes / 8, FRAME_BODY_LIMIT)},
                            .peer = peer,
                            .mailbox = &mailboxes[peer],
                            .consumed_word = frames_consumed(job.local_rank, peer)};
    use_ring(route, PAIR_RING);
    routes[peer] = route;
}

/* The ring has a cell for each frame before that one. */
static bool has_cells_up_to(struct route *route, uint32_t frame)
{
    if (frame - route->consumed <= route->mask + 1)
        return true;
    route_look_at_reader(route);
    return frame - route->consumed <= route->mask + 1;
}

static void cells_take_lines(const struct route *route, uint32_t frame, uint32_t end)
{
    while (frame != end)
        cell_take_line(&route->cells[frame++ & route->mask]);
}

/* Some cores overlap the fetches of lines that the reader holds only for stores that come close together, and
 * not for prefetches. So in a burst the first frame of each batch of cells writes to all of the next batch.
 * Returns the route's `cell_limit`. */
static uint32_t take_back_cells(struct route *route, uint32_t frame)
{
    uint32_t batch = (frame / CELLS_IN_BATCH + 1) * CELLS_IN_BATCH, batch_end = batch + CELLS_IN_BATCH;

    if (!has_cells_up_to(route, batch_end))
        return route->consumed + route->mask + 1;
    if (frame % CELLS_IN_BATCH == 0) {
        if (shm_writing.in_burst) {
            cells_take_lines(route, batch, batch_end);
            shm_writing.burst_cells = (shm_writing.burst_route == route ? shm_writing.burst_cells : 0) + CELLS_IN_BATCH;
            shm_writing.burst_route = route;
        }
        shm_writing.in_burst = true;
    }
    return batch;
}

OUT_OF_LINE void shm_prepare_burst(void)
{
    struct route *route = shm_writing.burst_route;
    /* The reader polls the first cell. */
    uint32_t first = route->next + 1, end = first + MIN(shm_writing.burst_cells + CELLS_IN_BATCH, route->mask / 2);

    shm_writing.burst_route = NULL;
    if (route->is_private && has_cells_up_to(route, end))
        cells_take_lines(route, first, end);
}

/* The old ring must have a free cell. */
static void move(struct route *route, int ring)
{
    struct cell *cell = &route->cells[route->next++ & route->mask];

    cell->header_bytes = 0;
    cell->body_bytes = 0;
    cell->next_ring = (uint8_t)ring;
    route_commit(route, (struct frame){cell->content, NULL});
    use_ring(route, ring);
}

static void take_offered_ring(struct route *route)
{
    atomic_uint *offered = &route->mailbox->offered_rings;

    for (unsigned rings = LOAD(*offered); rings;) {
        if (atomic_compare_exchange_weak(offered, &rings, rings & (rings - 1))) {
            move(route, __builtin_ctz(rings));
            return;
        }
    }
}

void shm_answer_recalls(void)
{
    for (int word = 0; word < geometry.set_words; word++) {
        RANKS_EACH (reader, word, rank_word_take(&mailbox_set(job.local_rank, SET_RECALLING)[word])) {
            struct route *route = routes[reader];

            /* With nothing unread the reader is past the pair ring's old frames, whose stamps may therefore go. */
            route_look_at_reader(route);
            if (route->is_private && route->consumed == route->next) {
                ring_clear(pair_ring(job.local_rank, reader), geometry.pair_cells);
                move(route, PAIR_RING);
            }
        }
    }
}

/* Between cores that share no cache, recycling takes the least work in all, which is what counts when both are writing.
 * But a body gets across sooner by way of memory, where the writer takes on half of the work. */
static bool pays_to_recycle(const struct route *route, uint32_t span)
{
    return route_is_distant(route) ? span > MEDIUM_BODY && route->in_exchange : span >= RECYCLED_LEAST;
}

OUT_OF_LINE struct frame route_reserve_slowly(struct route *route, size_t header_bytes, size_t body_bytes)
{
    if (route->connection)
        return connection_reserve(route->connection, header_bytes, body_bytes);

    uint32_t span = cell_holds_body(header_bytes, body_bytes) ? 0 : (uint32_t)round_up(body_bytes, CACHE_LINE);

    route->wanted_span = span;
    if (UNLIKELY(route->traffic == FRAMES_FOR_PRIVATE_RING) && has_cells_up_to(route, route->next + 1))
        take_offered_ring(route);
    if (!has_cells_up_to(route, route->next + 1))
        return (struct frame){NULL, NULL};

    struct recycled recycled = pays_to_recycle(route, span) ? recycled_take(route, span) : (struct recycled){0};
    uint8_t *body = recycled.blocks ? segment_at((size_t)recycled.line * CACHE_LINE)
                    : span          ? pool_take(route, span)
                                    : NULL;

    if (span && !body)
        return (struct frame){NULL, NULL};
    route->is_recycling = recycled.blocks;

    bool crosses_together = span && span <= SHORT_BODY && route_gauge(route, SHORT_BODY);
    uint32_t frame = route->next++;
    struct cell *cell = &route->cells[frame & route->mask];

    if (LIKELY(route->is_private)) {
        route->cell_limit = take_back_cells(route, frame);
    } else {
        route->cell_limit = route->next;
        route->traffic = MIN(route->traffic + 1, FRAMES_FOR_PRIVATE_RING);
        stats.pair_ring_frames++;
    }
    if (span > MEDIUM_BODY || (span >= PAGE_BYTES && route_is_distant(route))) {
        draft.home = cell;
        draft.attention = route->attention;
        route->attention = &always;
        cell = &draft.cell;
    }
    cell->body_bytes = (uint16_t)body_bytes;
    cell->header_bytes = (uint8_t)header_bytes;
    if (!span)
        return (struct frame){cell->content, cell->content + header_bytes};
    cell->poll_next_body = crosses_together;
    for (uint32_t line = 0; crosses_together && line < span; line += CACHE_LINE)
        prefetch_for_write(body + line);
    cell->recycled_blocks = recycled.blocks;
    if (span <= MEDIUM_BODY && !recycled.blocks) {
        shm_writing.medium_route = route;
        shm_writing.medium_span = span;
    }
    cell->body_line = segment_line_of(body);
    return (struct frame){cell->content, body};
}

static void draft_commit(struct route *route)
{
    draft.home->body_bytes = draft.cell.body_bytes;
    draft.home->header_bytes = draft.cell.header_bytes;
    memcpy(draft.home->content, draft.cell.content, CELL_ROOM);
    RELEASE(draft.home->stamp, LOAD(draft.cell.stamp));
    draft.home = NULL;
    route->attention = draft.attention;
    fence_light();
}

OUT_OF_LINE void route_alert(struct route *route)
{
    if (draft.home) {
        draft_commit(route);
        if (!LOAD(*route->attention))
            return;
    }
    /* Either the reader has yet to strike this process off, and will then see the frame, or this announces it anew. */
    fence_full();
    if (!route->is_private)
        rank_set_add(mailbox_set(route->peer, SET_ANNOUNCED), job.local_rank);
    presence_wake(route->mailbox);
}

bool route_await_room(struct route *route)
{
    if (route->connection)
        return !route->connection->stalled;

    bool has_cell = has_cells_up_to(route, route->next + 1);

    if (has_cell && (!route->wanted_span || pool_has_room(route, route->wanted_span)))
        return true;
    presence_ask_for_room(route->peer);
    if (has_cell)
        pool_ask_for_room();
    return false;
}
