/* Reading the frames that the node's ranks write to this one, and lending private rings to the busy writers. */
#include "base/memory.h"
#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/pool.h"
#include "transport/shm/recycle.h"
#include "transport/shm/shm.h"

/* A private ring is recalled only if this many drains of others have passed it by. That bounds the cost of moves. */
enum { DRAINS_TO_BE_IDLE = 64 };

/* A drain takes about this much, so that other writers and this process's own sends get their turn. */
enum { FRAMES_IN_DRAIN = 256, BYTES_IN_DRAIN = 512 << 10 };

/* The reading end of one writer's frames. */
struct inlet {
    struct cell *cell; /* the next */
    uint32_t frames;   /* taken so far */
    uint32_t mask;
    struct cell *cells; /* NULL until the writer is first heard from */
    atomic_uint *consumed_word;
    int process, ring;
    uint32_t drained_at;             /* as `drains` counts */
    uint32_t offered_at, offer_mark; /* `drains` and `frames` when it last made this process offer a ring */
};

static struct inlet *inlets; /* by local rank */
static struct inlet *polled[PRIVATE_RINGS];
static int polled_count, rings_made;
static uint32_t drains;
static rank_word *announced;

/* Where the last body ended, and how much of what follows it is polled. */
static struct {
    const uint8_t *start;
    size_t span;
} next_body;

/* One more than the local rank that each private ring is lent to, for threads that lack the lock. */
static atomic_int borrowers[PRIVATE_RINGS];

void shm_open_inlets(void)
{
    free(inlets);
    inlets = memory_zeroed((size_t)job.local_size, sizeof *inlets);
    polled_count = rings_made = 0;
    next_body.span = 0;
    for (int ring = 0; ring < PRIVATE_RINGS; ring++)
        STORE(borrowers[ring], 0);
    announced = mailbox_set(job.local_rank, SET_ANNOUNCED);
}

static int writer_of(const struct inlet *inlet)
{
    return (int)(inlet - inlets);
}

static void use_ring(struct inlet *inlet, int ring)
{
    bool is_private = ring != PAIR_RING;

    inlet->ring = ring;
    inlet->cells = is_private ? private_ring(job.local_rank, ring) : pair_ring(writer_of(inlet), job.local_rank);
    inlet->mask = (is_private ? geometry.private_cells : geometry.pair_cells) - 1;
    inlet->cell = &inlet->cells[inlet->frames & inlet->mask];
    inlet->offered_at = drains;
    inlet->offer_mark = inlet->frames;
}

static struct inlet *inlet_of(int writer)
{
    struct inlet *inlet = &inlets[writer];

    if (UNLIKELY(!inlet->cells)) {
        inlet->process = mailboxes[writer].process;
        inlet->consumed_word = frames_consumed(writer, job.local_rank);
        use_ring(inlet, PAIR_RING);
    }
    return inlet;
}

static void offer(int ring)
{
    ring_clear(private_ring(job.local_rank, ring), geometry.private_cells);
    atomic_fetch_or(&own_mailbox->offered_rings, 1U << ring);
}

/* The writer gives it back at its next poll, unless it has used it again by then. */
static void recall_idlest(uint32_t idle_for_more_than)
{
    struct inlet *idlest = NULL;

    for (int at = 0; at < polled_count; at++) {
        if (drains - polled[at]->drained_at > idle_for_more_than) {
            idlest = polled[at];
            idle_for_more_than = drains - idlest->drained_at;
        }
    }
    if (idlest) {
        idlest->drained_at = drains;
        presence_recall_ring(writer_of(idlest));
    }
}

/* For a writer that is busy on its pair ring. It displaces only one that has sent nothing while it proved so. */
static void find_ring_for(struct inlet *inlet)
{
    if (rings_made < PRIVATE_RINGS)
        offer(rings_made++);
    else
        recall_idlest(MAX(drains - inlet->offered_at, DRAINS_TO_BE_IDLE));
    inlet->offered_at = drains;
    inlet->offer_mark = inlet->frames;
}

static COLD void follow_move(struct inlet *inlet, int ring)
{
    if (ring == PAIR_RING) {
        int at = 0;

        while (polled[at] != inlet)
            at++;
        polled[at] = polled[--polled_count];
        STORE(borrowers[inlet->ring], 0);
        offer(inlet->ring);
    } else {
        polled[polled_count++] = inlet;
        STORE(borrowers[ring], writer_of(inlet) + 1);
    }
    use_ring(inlet, ring);
}

static OUT_OF_LINE bool take_long(const struct cell *cell, const struct inlet *inlet, frame_handler *deliver)
{
    const uint8_t *body = segment_at((size_t)cell->body_line * CACHE_LINE);
    size_t span = round_up(cell->body_bytes, CACHE_LINE);

    for (size_t line = 0; line < MIN(span, MEDIUM_BODY / 2); line += CACHE_LINE)
        __builtin_prefetch(body + line);

    bool more = deliver(inlet->process, cell->content, body_of(body, cell->body_bytes));

    if (span >= RECYCLED_LEAST)
        recycled_keep(writer_of(inlet), (struct recycled){cell->body_line, cell->recycled_blocks}, (uint32_t)span);
    next_body.span = cell->poll_next_body && body == next_body.start ? span : 0;
    next_body.start = body + span;
    if (UNLIKELY(body == spare_body(job.local_rank)))
        RELEASE(own_mailbox->spare_is_taken, false);
    beacon_tick();
    return more;
}

static OUT_OF_LINE FLATTENED void inlet_drain(struct inlet *inlet, frame_handler *deliver)
{
    struct cell *cell = inlet->cell, *cells = inlet->cells;
    uint32_t frames = inlet->frames, mask = inlet->mask;
    int budget = FRAMES_IN_DRAIN;
    bool more = true;

    do {
        size_t header_bytes = cell->header_bytes, body_bytes = cell->body_bytes;
        /* A writer that waits for room reads this word all the time, so each store to it costs a fetch. */
        bool tells = (++frames & mask / 8) == 0;

        if (UNLIKELY(!cell_holds_body(header_bytes, body_bytes))) {
            more = take_long(cell, inlet, deliver);
            budget -= (int)(body_bytes / (BYTES_IN_DRAIN / FRAMES_IN_DRAIN));
            tells |= body_bytes > MEDIUM_BODY;
        } else if (LIKELY(header_bytes)) {
            more = deliver(inlet->process, cell->content, body_of(cell->content + header_bytes, body_bytes));
        } else {
            inlet->frames = frames;
            follow_move(inlet, cell->next_ring);
            cells = inlet->cells;
            mask = inlet->mask;
            cell = inlet->cell;
            continue;
        }
        /* The writer gets a line back faster if it has no copy. A lone frame's reply must not wait for that. */
        if (budget < FRAMES_IN_DRAIN - 1)
            cell_take_line(cell);
        if (tells)
            RELEASE(*inlet->consumed_word, frames);
        if (budget < FRAMES_IN_DRAIN - CELLS_AHEAD)
            __builtin_prefetch(&cells[(frames + CELLS_AHEAD / 2) & mask]);
        cell = &cells[frames & mask];
    } while (more && --budget > 0 && cell_holds_frame(cell, frames));
    RELEASE(*inlet->consumed_word, frames);
    inlet->cell = cell;
    inlet->frames = frames;
    inlet->drained_at = ++drains;
}

INLINE bool inlet_has_frame(const struct inlet *inlet)
{
    return cell_holds_frame(inlet->cell, inlet->frames);
}

static void drain_announced(struct inlet *inlet, frame_handler *deliver)
{
    inlet_drain(inlet, deliver);
    if (inlet->ring == PAIR_RING && inlet->frames - inlet->offer_mark >= FRAMES_FOR_PRIVATE_RING)
        find_ring_for(inlet);
}

/* A writer is struck off only by a poll that finds nothing from it, so that no frame's reply waits for that. */
static OUT_OF_LINE bool poll_announced(int word, frame_handler *deliver)
{
    uint64_t writers = LOAD(announced[word]), quiet = 0;

    RANKS_EACH (writer, word, writers) {
        if (inlet_has_frame(inlet_of(writer)))
            drain_announced(&inlets[writer], deliver);
        else
            quiet |= rank_bit(writer);
    }
    if (quiet != writers)
        return true;
    rank_word_remove(&announced[word], quiet);
    RANKS_EACH (writer, word, writers) {
        if (inlet_has_frame(&inlets[writer])) {
            quiet &= ~rank_bit(writer);
            rank_set_add(announced, writer);
            drain_announced(&inlets[writer], deliver);
        }
    }
    return quiet != writers;
}

bool shm_poll(frame_handler *deliver)
{
    bool arrived = false;

    shm_writing.in_burst = false;
    for (size_t line = 0; line < next_body.span; line += CACHE_LINE)
        __builtin_prefetch(next_body.start + line);
    pool_refusal = (struct pool_refusal){0};
    for (int at = 0; at < polled_count; at++) {
        if (inlet_has_frame(polled[at])) {
            inlet_drain(polled[at], deliver);
            arrived = true;
        }
    }
    for (int word = 0; word < geometry.set_words; word++)
        if (UNLIKELY(LOAD(announced[word])))
            arrived |= poll_announced(word, deliver);
    if (UNLIKELY(LOAD(own_mailbox->wake_requests))) {
        presence_serve_wake_requests();
        pool_refusal = (struct pool_refusal){0};
        arrived = true;
    }
    if (UNLIKELY(shm_writing.medium_span) && !arrived) {
        pool_make_ready(shm_writing.medium_route, shm_writing.medium_span);
        shm_writing.medium_span = 0;
    }
    if (UNLIKELY(shm_writing.burst_route) && !arrived)
        shm_prepare_burst();
    return arrived;
}

void shm_prefetch_frames(void)
{
    for (int at = 0; at < polled_count; at++)
        __builtin_prefetch(polled[at]->cell);
}

bool shm_has_private_rings(void)
{
    return rings_made;
}

bool shm_has_frame(void)
{
    for (int word = 0; word < geometry.set_words; word++)
        if (LOAD(announced[word]))
            return true;
    for (int ring = 0; ring < PRIVATE_RINGS; ring++) {
        int writer = LOAD(borrowers[ring]) - 1;

        if (writer < 0)
            continue;

        uint32_t frame = LOAD(*frames_consumed(writer, job.local_rank));

        if (cell_holds_frame(&private_ring(job.local_rank, ring)[frame & (geometry.private_cells - 1)], frame))
            return true;
    }
    return false;
}
