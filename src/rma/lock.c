/* A fair reader-writer lock. While nobody waits, a claim or a release is one compare-and-swap. Otherwise claims join a
 * queue, which a spin lock (the latch) guards, and are granted in order: the last holder to leave hands the lock to the
 * first writer, or to all readers before that writer.
 *
 * Strict order would deadlock correct programs: a reader may hold the lock until a second reader has had it too, while
 * a writer is queued between them. Nothing shows what a holder waits for, so a timeout decides. When readers hold the
 * lock for longer than that, the bypass opens, and later readers may overtake the writer. That does not delay the
 * writer while the first holders remain. When those have left, the bypass closes and the next round begins, with the
 * overtakers as its holders.
 *
 *     holders     |------------------------------|
 *     bypass      | closed: timeout  |   open    | closed ...
 *     overtakers                     |--|  |-----------|
 *     writer         waits                             |-----|
 *
 * The timeout is long at first, and short soon after a bypass has opened, so a program that needs the bypass loses
 * little time. In every second round it is longer by twice the time for which the bypass was last open, so readers
 * that are merely slow cannot starve the writer. */
#include "rma/lock.h"

#include "base/clock.h"
#include "rma/latch.h"
#include "rma/server.h"

/* Between its bounds, the timeout is the time since a bypass last opened, divided by CALM_TO_TIMEOUT. */
enum { LEAST_TIMEOUT = MILLISECOND, MOST_TIMEOUT = SECOND, CALM_TO_TIMEOUT = 8 };

/* The lock's word counts the readers that hold it. While it is QUEUED, it changes only under the latch. A lock
 * that has flags stays so. */
#define WRITING ((uint64_t)1 << 32)
#define QUEUED ((uint64_t)1 << 33)

static uint64_t weight_of(enum lock_kind kind)
{
    return kind == LOCK_EXCLUSIVE ? WRITING : kind == LOCK_SHARED;
}

/* Waiters are linked by 1 + their rank, so that 0 is none. */
static struct waiter *waiter_of(const struct peer *target, int link)
{
    return &target->waiters[link - 1];
}

static void chain_append(const struct peer *target, struct chain *chain, int link)
{
    waiter_of(target, link)->next = 0;
    *(chain->first ? &waiter_of(target, chain->last)->next : &chain->first) = link;
    chain->last = link;
}

static int chain_take(const struct peer *target, struct chain *chain)
{
    int link = chain->first;

    chain->first = waiter_of(target, link)->next;
    return link;
}

/* One change to the queue: it takes the latch, edits the queue, and then wakes the ranks that got the lock. */
struct queue_edit {
    struct peer *target;
    struct lock_queue *queue;
    uint64_t word;
    uint64_t flagged; /* the part of the word that stands for all who hold the lock by a flag */
    int64_t now;
    struct chain admitted;
};

/* Plain loads, which the compiler can widen. The caller orders them. */
__attribute__((no_sanitize("thread"))) enum lock_kind lock_flags_combined(const _Atomic uint8_t *flags, int count)
{
    const uint8_t *bytes = (const uint8_t *)flags;
    uint8_t all = 0;

    for (int at = 0; at < count; at++)
        all |= bytes[at];
    return all & LOCK_EXCLUSIVE ? LOCK_EXCLUSIVE : all & LOCK_SHARED;
}

/* Some of those flags may be about to be withdrawn. Their ranks then see the summary, and ask for another look. */
static uint64_t flags_read(const struct peer *target)
{
    _Atomic uint8_t *summary = &target->flags[target->window->size];

    STORE(*summary, (LOAD(*summary) & SUMMARY_QUEUED) | SUMMARY_EDITING | LOCK_EXCLUSIVE);
    fence_full();

    enum lock_kind kind = lock_flags_combined(target->flags, target->window->size);

    fence_acquire();
    return weight_of(kind);
}

static struct queue_edit edit_begin(struct peer *target)
{
    struct lock_block *lock_block = target->lock_block;

    latch_take(&lock_block->queue.latch);

    uint64_t word = atomic_fetch_or(&lock_block->lock, QUEUED) & ~QUEUED;
    uint64_t flagged = lock_block->has_flags ? flags_read(target) : 0;

    return (struct queue_edit){target, &lock_block->queue, word + flagged, flagged, .now = clock_now()};
}

/* The overtakers of one round are the holders of the next, and have all left before the one after that. So the
 * parity of the round tells the two apart. */
static enum grant grant_now(const struct lock_queue *queue)
{
    return !queue->is_open ? GRANT_IN_ORDER : queue->round % 2 ? GRANT_ODD_BYPASS : GRANT_EVEN_BYPASS;
}

static void edit_end(struct queue_edit *edit)
{
    struct peer *target = edit->target;
    enum grant grant = grant_now(edit->queue);
    uint64_t word = edit->word - edit->flagged;
    bool for_server = false, is_queued = edit->queue->waiting.first;

    if (target->lock_block->has_flags)
        RELEASE(target->flags[target->window->size], is_queued         ? SUMMARY_QUEUED | LOCK_EXCLUSIVE
                                                     : word >= WRITING ? LOCK_EXCLUSIVE
                                                     : word            ? LOCK_SHARED
                                                                       : LOCK_NONE);
    RELEASE(target->lock_block->lock, word | (is_queued || target->lock_block->has_flags ? QUEUED : 0));
    RELEASE(edit->queue->latch, false);
    while (edit->admitted.first) {
        int link = chain_take(target, &edit->admitted);
        const struct peer *claimant = target->window->peers[link - 1];

        RELEASE(waiter_of(target, link)->grant, grant);
        if (claimant && claimant->lock_block)
            server_wake(target->window, claimant->rank);
        else
            for_server = true;
    }
    if (for_server)
        server_wake(target->window, target->rank);
}

static void holder_add(struct queue_edit *edit, enum lock_kind kind)
{
    edit->word += weight_of(kind);
    edit->queue->overtakers += edit->queue->is_open;
}

static void admit(struct queue_edit *edit, int link)
{
    enum lock_kind kind = waiter_of(edit->target, link)->kind;

    holder_add(edit, kind);
    edit->queue->writers -= kind == LOCK_EXCLUSIVE;
    chain_append(edit->target, &edit->admitted, link);
}

static void rounds_restart(struct queue_edit *edit)
{
    edit->queue->round = 0;
    edit->queue->round_began = edit->now;
}

static bool is_free_for(uint64_t word, enum lock_kind kind)
{
    return kind == LOCK_SHARED ? word < WRITING : !word;
}

static void hand_over(struct queue_edit *edit)
{
    struct chain *waiting = &edit->queue->waiting;

    while (waiting->first && is_free_for(edit->word, waiter_of(edit->target, waiting->first)->kind)) {
        admit(edit, chain_take(edit->target, waiting));
        rounds_restart(edit);
    }
}

static OUT_OF_LINE enum grant claim_in_queue(struct peer *target, int rank, enum lock_kind kind)
{
    struct queue_edit edit = edit_begin(target);
    struct lock_queue *queue = edit.queue;
    enum grant grant = GRANT_NONE;

    if (queue->waiting.first ? queue->is_open && kind == LOCK_SHARED : is_free_for(edit.word, kind)) {
        holder_add(&edit, kind);
        grant = grant_now(queue);
    } else {
        if (!queue->waiting.first)
            rounds_restart(&edit);
        target->waiters[rank].kind = kind;
        STORE(target->waiters[rank].grant, GRANT_NONE);
        chain_append(target, &queue->waiting, rank + 1);
        queue->writers += kind == LOCK_EXCLUSIVE;
    }
    edit_end(&edit);
    return grant;
}

void window_lock_open_flags(struct peer *self)
{
    for (size_t at = 0; at < lock_flags_bytes(self->window); at++)
        STORE(self->flags[at], LOCK_NONE);
    self->lock_block->has_flags = true;
    STORE(self->lock_block->lock, QUEUED);
}

struct claim window_lock_claim(struct peer *target, int rank, enum lock_kind kind)
{
    for (uint64_t word = LOAD(target->lock_block->lock); LIKELY(is_free_for(word, kind));)
        if (atomic_compare_exchange_weak(&target->lock_block->lock, &word, word + weight_of(kind)))
            return (struct claim){kind, GRANT_IN_ORDER};
    return (struct claim){kind, claim_in_queue(target, rank, kind)};
}

bool window_lock_granted(const struct peer *target, int rank, struct claim *claim)
{
    claim->grant = ACQUIRE(target->waiters[rank].grant);
    return claim->grant != GRANT_NONE;
}

static OUT_OF_LINE void release_to_queue(struct peer *target, struct claim claim)
{
    struct queue_edit edit = edit_begin(target);
    struct lock_queue *queue = edit.queue;

    edit.word -= weight_of(claim.kind);
    queue->overtakers -= queue->is_open && claim.grant == grant_now(queue);
    if (queue->is_open && edit.word == queue->overtakers) {
        queue->is_open = false;
        queue->overtakers = 0;
        queue->round++;
        queue->stood_open = edit.now - queue->opened;
        queue->round_began = edit.now;
    }
    hand_over(&edit);
    edit_end(&edit);
}

void window_lock_release(struct peer *target, struct claim claim)
{
    for (uint64_t word = LOAD(target->lock_block->lock); LIKELY(!(word & QUEUED));)
        if (atomic_compare_exchange_weak(&target->lock_block->lock, &word, word - weight_of(claim.kind)))
            return;
    release_to_queue(target, claim);
}

/* When this process last opened any bypass. A program that has needed one is likely to need more. */
static int64_t opened_here;

static int64_t timeout_from(const struct lock_queue *queue, int64_t time)
{
    int64_t opened = MAX(queue->opened, opened_here);

    return opened ? MAX(MIN((time - opened) / CALM_TO_TIMEOUT, MOST_TIMEOUT), LEAST_TIMEOUT) : MOST_TIMEOUT;
}

/* The long rounds grow only slowly, since the bypass may have been open for a long computation that needed it. */
static int64_t round_timeout(const struct lock_queue *queue)
{
    int64_t extra = queue->round % 2 ? MIN(2 * queue->stood_open, (int64_t)queue->round * MOST_TIMEOUT) : 0;

    return timeout_from(queue, queue->round_began) + extra;
}

static void bypass_open(struct queue_edit *edit)
{
    struct lock_queue *queue = edit->queue;
    struct chain all = queue->waiting;

    queue->is_open = true;
    queue->opened = opened_here = edit->now;
    queue->waiting.first = 0;
    while (all.first) {
        int link = chain_take(edit->target, &all);

        if (waiter_of(edit->target, link)->kind == LOCK_SHARED)
            admit(edit, link);
        else
            chain_append(edit->target, &queue->waiting, link);
    }
}

int64_t window_lock_try_bypass(struct peer *target)
{
    struct queue_edit edit = edit_begin(target);
    const struct lock_queue *queue = edit.queue;
    int64_t delay = 0;

    if (queue->writers && edit.word >= WRITING) {
        delay = timeout_from(queue, edit.now);
    } else if (queue->writers && !queue->is_open) {
        delay = MAX(queue->round_began + round_timeout(queue) - edit.now, 0);
        if (!delay)
            bypass_open(&edit);
    }
    edit_end(&edit);
    return delay;
}
