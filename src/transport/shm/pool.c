/* Bodies follow one another through the pool, and step over what is still on loan. Loans are counted by the block. */
#include "transport/shm/pool.h"

#include "boot/boot.h"
#include "transport/area.h"
#include "transport/shm/recycle.h"
#include "transport/transport.h"

#include <string.h>
#include <sys/mman.h>

enum { BLOCK = POOL_BLOCK, LOANS = 512, AREAS = 64, NOWHERE = -1 };

/* While the readers keep up, medium bodies stay in this much of the pool, which stays cached. */
enum { WARM_BYTES = 32 << 10 };

/* A run of blocks that hold bodies for one reader. */
struct pool_loan {
    struct pool_loan *next;
    uint32_t frames; /* it ends once this many are consumed */
    uint16_t first, end;
};

/* Behind its bytes is a flag for each reader, which that clears. */
struct area {
    _Atomic uint8_t *flags;
    int readers; /* those from here on have released it */
    uint16_t first, end;
};

struct pool_refusal pool_refusal;

static struct {
    uint8_t *bytes;
    uint32_t cursor; /* the rest of its block is free */
    uint32_t rewind_at;
    bool populated;
    struct list borrowers; /* routes that have loans */
    struct pool_loan *unused;
    int loans_made, area_count;
    uint32_t area_blocks;
    uint8_t users[POOL_BLOCKS_MOST];
} pool;

static SET_APART struct pool_loan loans[LOANS];
static struct area areas[AREAS];

void pool_open(void)
{
    memset(&pool, 0, sizeof pool);
    pool.bytes = home_at(job.local_rank, geometry.pool_at);
    pool.rewind_at = WARM_BYTES;
    list_init(&pool.borrowers);
}

static uint32_t blocks_in(uint32_t bytes)
{
    return (bytes + BLOCK - 1) / BLOCK;
}

static void blocks_use(uint32_t first, uint32_t end)
{
    while (first < end)
        pool.users[first++]++;
}

static void blocks_free(uint32_t first, uint32_t end)
{
    while (first < end)
        pool.users[first++]--;
    pool_refusal.span = 0;
}

/* It counts back from the next frame, since a loan may be any number of frames old. */
static bool loan_has_ended(const struct route *route, const struct pool_loan *loan)
{
    return route->next - loan->frames >= route->next - route->consumed;
}

static void reclaim(struct route *route)
{
    route_look_at_reader(route);
    for (struct pool_loan *loan; (loan = route->oldest_loan) && loan_has_ended(route, loan);) {
        blocks_free(loan->first, loan->end);
        route->blocks_held -= loan->end - loan->first;
        route->oldest_loan = loan->next;
        loan->next = pool.unused;
        pool.unused = loan;
        if (!route->oldest_loan)
            list_remove(&route->borrowing);
    }
}

static void reclaim_areas(void)
{
    for (int at = pool.area_count - 1; at >= 0; at--) {
        struct area *area = &areas[at];

        while (area->readers && !ACQUIRE(area->flags[area->readers - 1]))
            area->readers--;
        if (area->readers)
            continue;
        blocks_free(area->first, area->end);
        pool.area_blocks -= area->end - area->first;
        *area = areas[--pool.area_count];
    }
}

static void reclaim_all(void)
{
    reclaim_areas();
    LIST_EACH (node, &pool.borrowers)
        reclaim(CONTAINER_OF(node, struct route, borrowing));
}

static bool is_free(uint32_t at, uint32_t span)
{
    if (at + span > geometry.pool_bytes)
        return false;
    for (uint32_t block = blocks_in(at); block < blocks_in(at + span); block++)
        if (pool.users[block])
            return false;
    return true;
}

/* A reader's prefetcher runs on to the end of the page, and would take the lines of others' bodies with it. So a busy
 * reader's bodies begin in a block of their own. */
static uint32_t next_place(bool begins_block)
{
    return begins_block ? blocks_in(pool.cursor) * BLOCK : pool.cursor;
}

static bool fits_own_block(const struct route *route, uint32_t span)
{
    return route->oldest_loan && span <= route->own_block_room;
}

static uint32_t own_block_place(const struct route *route)
{
    return route->newest_loan->end * BLOCK - route->own_block_room;
}

/* The first free run from the cursor on, going round. */
static int search(uint32_t span)
{
    uint32_t blocks = geometry.pool_bytes / BLOCK, wanted = blocks_in(span), run = 0, block = blocks_in(pool.cursor);

    for (uint32_t left = blocks + wanted; left; left--, block++) {
        if (block == blocks)
            block = run = 0;
        run = pool.users[block] ? 0 : run + 1;
        if (run == wanted)
            return (int)((block + 1 - wanted) * BLOCK);
    }
    return NOWHERE;
}

static bool has_unused_loan(void)
{
    return pool.unused || pool.loans_made < LOANS;
}

static bool is_within_share(uint32_t blocks_held, uint32_t span)
{
    return blocks_held + blocks_in(span) <= geometry.pool_bytes / BLOCK * 3 / 4;
}

static int find_free_place(uint32_t span, bool begins_block)
{
    if (LIKELY(is_free(next_place(begins_block), span) && has_unused_loan()))
        return (int)next_place(begins_block);
    if (pool_refusal.span && span >= pool_refusal.span)
        return NOWHERE;
    reclaim_all();

    int at = has_unused_loan() ? search(span) : NOWHERE;

    if (at == NOWHERE) {
        pool_refusal.span = span;
        recycled_recall(false);
    }
    return at;
}

static int find_place(struct route *route, uint32_t span)
{
    if (fits_own_block(route, span))
        return (int)own_block_place(route);
    if (!is_within_share(route->blocks_held, span))
        reclaim(route);
    return is_within_share(route->blocks_held, span) ? find_free_place(span, route->is_private || span >= BLOCK)
                                                     : NOWHERE;
}

static void lend(struct route *route, uint32_t at, uint32_t span)
{
    uint32_t first = at / BLOCK, end = blocks_in(at + span);

    /* A body that begins in the block of the route's last one prolongs that loan. */
    if (route->oldest_loan && at % BLOCK && route->newest_loan->end == first + 1) {
        route->newest_loan->frames = route->next + 1;
        first++;
    }
    if (first == end)
        return;

    struct pool_loan *loan = pool.unused ? pool.unused : &loans[pool.loans_made++];

    pool.unused = pool.unused ? loan->next : NULL;
    *loan = (struct pool_loan){NULL, route->next + 1, (uint16_t)first, (uint16_t)end};
    if (route->oldest_loan) {
        route->newest_loan->next = loan;
    } else {
        route->oldest_loan = loan;
        list_append(&pool.borrowers, &route->borrowing);
        pool_refusal.readers_asked = false;
    }
    route->newest_loan = loan;
    route->blocks_held += end - first;
    blocks_use(first, end);
}

/* Long bodies soon go all the way round, and one call brings those pages in faster than a fault for each. */
static COLD void populate(void)
{
    enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, which Linux refuses before 5.14 */

    pool.populated = true;
    madvise(pool.bytes, geometry.pool_bytes, POPULATE_WRITE);
}

static uint8_t *occupy(int at, uint32_t span)
{
    if (UNLIKELY(!pool.populated) && at >= WARM_BYTES && span > MEDIUM_BODY)
        populate();
    pool.cursor = (uint32_t)at + span;
    return pool.bytes + at;
}

static bool may_take_spare(const struct route *route)
{
    return !route->oldest_loan && !LOAD(route->mailbox->spare_is_taken);
}

/* Each busy reader that has had bodies lately adds to the warm part. */
static void rewind_if_read(void)
{
    uint32_t warm = 0;

    LIST_EACH (node, &pool.borrowers)
        warm += CONTAINER_OF(node, struct route, borrowing)->is_private ? WARM_BYTES : 0;
    reclaim_all();
    if (is_free(0, WARM_BYTES / 2))
        pool.cursor = 0;
    pool.rewind_at = MIN(pool.cursor + MAX(warm, WARM_BYTES), geometry.pool_bytes);
}

uint8_t *pool_take(struct route *route, uint32_t span)
{
    /* In a burst to a busy reader cold lines are faster. Occasional traffic had better touch few pages. */
    if (UNLIKELY(!route->is_private) && span <= MEDIUM_BODY && pool.cursor + span > pool.rewind_at)
        rewind_if_read();

    int at = find_place(route, span);

    if (UNLIKELY(at == NOWHERE))
        return may_take_spare(route) && !atomic_exchange(&route->mailbox->spare_is_taken, true)
                   ? spare_body(route->peer)
                   : NULL;

    bool in_own_block = fits_own_block(route, span);

    lend(route, (uint32_t)at, span);
    if (in_own_block) {
        route->own_block_room -= span;
        return pool.bytes + at;
    }
    route->own_block_room = route->is_private ? -span % BLOCK : 0;
    return occupy(at, span + route->own_block_room);
}

bool pool_has_room(struct route *route, uint32_t span)
{
    return find_place(route, span) != NOWHERE || may_take_spare(route);
}

int pool_set_aside(uint32_t blocks)
{
    uint32_t run = 0, count = geometry.pool_bytes / BLOCK;

    /* The cursor's own block may hold no loan yet, and still be promised to the next body. */
    for (uint32_t block = count - 1; block >= count / 2; block--) {
        run = pool.users[block] || block == pool.cursor / BLOCK ? 0 : run + 1;
        if (run == blocks) {
            blocks_use(block, block + blocks);
            return (int)(block * BLOCK);
        }
    }
    return NOWHERE;
}

void pool_put_back(uint32_t at, uint32_t blocks)
{
    blocks_free(at / BLOCK, at / BLOCK + blocks);
}

void pool_ask_for_room(void)
{
    if (!pool_refusal.span || pool_refusal.readers_asked)
        return;
    pool_refusal.readers_asked = true;
    LIST_EACH (node, &pool.borrowers)
        presence_ask_for_room(CONTAINER_OF(node, struct route, borrowing)->peer);
}

OUT_OF_LINE void pool_make_ready(const struct route *route, uint32_t span)
{
    if (!fits_own_block(route, span) && pool.cursor + span > pool.rewind_at)
        rewind_if_read();

    bool in_own_block = fits_own_block(route, span);
    uint32_t at = in_own_block ? own_block_place(route) : next_place(route->is_private || span >= BLOCK);

    if (in_own_block || is_free(at, span))
        for (uint32_t line = at; line != at + span; line += CACHE_LINE)
            *(volatile uint8_t *)&pool.bytes[line] = 0;
}

size_t area_limit(void)
{
    return transport_has_node_peers() ? geometry.pool_bytes / 4 : 0;
}

static bool admits_area(uint32_t span)
{
    return pool.area_count < AREAS && is_within_share(pool.area_blocks, span);
}

uint8_t *area_take(size_t bytes, int readers)
{
    uint32_t flags_at = (uint32_t)round_up(bytes, CACHE_LINE);
    uint32_t span = flags_at + (uint32_t)round_up((size_t)readers, CACHE_LINE);

    if (!admits_area(span))
        reclaim_areas();

    int at = admits_area(span) ? find_free_place(span, span >= BLOCK) : NOWHERE;

    if (at == NOWHERE) {
        recycled_recall(true);
        return NULL;
    }

    struct area *area = &areas[pool.area_count++];

    *area = (struct area){(_Atomic uint8_t *)(pool.bytes + at + flags_at), readers, (uint16_t)(at / BLOCK),
                          (uint16_t)blocks_in((uint32_t)at + span)};
    for (int reader = 0; reader < readers; reader++)
        STORE(area->flags[reader], 1);
    blocks_use(area->first, area->end);
    pool.area_blocks += area->end - area->first;
    return occupy(at, span);
}

uint64_t area_name(const uint8_t *area)
{
    return (uint64_t)(area - (uint8_t *)segment);
}

const uint8_t *area_named(uint64_t name)
{
    return segment_at(name);
}

void area_release(uint64_t name, size_t bytes, int reader)
{
    _Atomic uint8_t *flags = segment_at(name + round_up(bytes, CACHE_LINE));

    RELEASE(flags[reader], 0);
    beacon_tick();
}
