/* Reading the rings of this process's mailbox. */
#include "base/cpu.h"
#include "transport/presence.h"
#include "transport/shm/shm.h"

/* The reading end of a ring. */
struct inlet {
    struct cell *cell;     /* the next */
    uint32_t cells, bytes; /* taken so far */
    struct ring *ring;
    int process; /* unless the ring is shared */
};

enum { TAKEN_LEAST = 512 };

static struct inlet inlets[1 + OWN_RINGS], *inlets_end;

static void inlet_open(int index, int process)
{
    struct ring *ring = &own_mailbox->rings[index];

    *inlets_end++ = (struct inlet){.cell = ring->cells, .ring = ring, .process = process};
}

void shm_open_inlets(void)
{
    inlets_end = inlets;
    inlet_open(SHARED_RING, -1);
}

INLINE bool cell_is_next(const struct cell *cell, uint32_t cells_taken)
{
    return ACQUIRE(cell->stamp) == (uint16_t)(cells_taken + 1);
}

/* A body outside its cell is given back at once, since a writer may be waiting to fill its place. */
static OUT_OF_LINE bool take_long(struct inlet *inlet, const struct cell *cell, int process, frame_handler *deliver)
{
    uint32_t at = cell->content[CELL_REWOUND] ? ring_rewind(inlet->bytes) : inlet->bytes;
    uint8_t *body = inlet->ring->bodies + at % RING_BYTES;

    for (size_t line = 0; line < MIN(cell->body_bytes, MEDIUM_BODY / 2); line += CACHE_LINE)
        __builtin_prefetch(body + line);

    bool takes_lines =
        cpu_profile.takes_read_lines && cell->body_bytes >= TAKEN_LEAST && !cell->content[CELL_NONTEMPORAL];
    bool more =
        deliver(process, cell->content, (struct body){body, cell->body_bytes, takes_lines ? BODY_TAKE_LINES : 0});

    inlet->bytes = at + (uint32_t)round_up(cell->body_bytes, CACHE_LINE);
    RELEASE(inlet->ring->consumed_bytes, inlet->bytes);
    if (cell->body_bytes > MEDIUM_BODY)
        STORE(inlet->ring->beacon, inlet->bytes);
    return more;
}

/* Takes at most a lap of the ring. */
static OUT_OF_LINE FLATTENED void inlet_drain(struct inlet *inlet, frame_handler *deliver)
{
    struct ring *ring = inlet->ring;
    struct cell *cell = inlet->cell;
    uint32_t cells = inlet->cells;
    int budget = RING_CELLS;
    bool more = true;

    do {
        size_t header_bytes = cell->header_bytes, body_bytes = cell->body_bytes;
        int process = LIKELY(inlet->process >= 0) ? inlet->process : segment->mailboxes[cell->sender].process;

        if (UNLIKELY(!cell_holds_body(header_bytes, body_bytes))) {
            more = take_long(inlet, cell, process, deliver);
            budget -= (int)(body_bytes / (RING_BYTES / RING_CELLS));
        } else if (LIKELY(header_bytes)) {
            more = deliver(process, cell->content, body_of(cell->content + header_bytes, body_bytes));
        } else if (cell->content[0] <= OWN_RINGS) {
            inlet_open(cell->content[0], process);
        }
        /* The writer gets a line back faster if it has no copy. A lone frame's reply must not wait for that. */
        if (budget < RING_CELLS - 1)
            cell_take_line(cell);
        /* A writer that waits for room reads this word all the time, so each store to it costs a fetch. */
        if (++cells % (RING_CELLS / 8) == 0)
            RELEASE(ring->consumed_cells, cells);
        if (budget < RING_CELLS - CELLS_AHEAD)
            __builtin_prefetch(&ring->cells[(cells + CELLS_AHEAD / 2) % RING_CELLS]);
        cell = &ring->cells[cells % RING_CELLS];
    } while (more && --budget > 0 && cell_is_next(cell, cells));
    RELEASE(ring->consumed_cells, cells);
    inlet->cell = cell;
    inlet->cells = cells;
}

bool shm_poll(frame_handler *deliver)
{
    bool arrived = false;

    shm_in_burst = false;
    for (struct inlet *inlet = inlets; inlet != inlets_end; inlet++) {
        if (cell_is_next(inlet->cell, inlet->cells)) {
            inlet_drain(inlet, deliver);
            arrived = true;
        }
    }
    fence_light();
    if (UNLIKELY(LOAD(own_mailbox->wake_requests))) {
        presence_serve_wake_requests();
        arrived = true;
    }
    if (UNLIKELY(route_to_make_ready) && !arrived)
        route_make_ready();
    return arrived;
}
