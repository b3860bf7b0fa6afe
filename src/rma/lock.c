/* While nobody waits, a claim or a release is one compare-and-swap. Otherwise claims stand in a line, under a latch,
 * and are granted in order: the last holder to leave hands the lock to the first writer, or to all readers before it.
 *
 * Strict order would deadlock programs that are correct, since a reader may hold the lock until another reader has had
 * it too, while a writer stands between them. Nothing shows what a holder waits for, so time decides. When shared
 * holders outlast the line's patience, a door opens: readers pass as guests, who cost the writer nothing for as long as
 * those holders stay. Then it shuts, the guests are the holders, and the next round begins.
 *
 *     holders  |------------------------------|
 *     door     |  shut: patience  |   open    |  shut ...
 *     guests                      |--|  |-----------|
 *     writer      waits                             |-----|
 *
 * Patience is long at first, and short soon after a door has opened, so a program that needs the door loses little
 * time. Every second round it is longer by twice the time for which the door last stood open, so readers that are
 * merely slow cannot starve the writer. */
#include "rma/lock.h"

#include "base/clock.h"
#include "rma/latch.h"
#include "rma/server.h"

enum { LEAST_PATIENCE = MILLISECOND, MOST_PATIENCE = SECOND, CALM_TO_PATIENCE = 8 };

/* The lock's word counts the readers that hold it. While it is LINED, it changes only under the latch. */
#define WRITING ((uint64_t)1 << 32)
#define LINED ((uint64_t)1 << 33)

/* Places are linked by 1 + their rank, so that 0 is none. */
static struct place *place_of(const struct peer *target, int link)
{
    return &target->places[link - 1];
}

static void chain_append(const struct peer *target, struct chain *chain, int link)
{
    place_of(target, link)->next = 0;
    *(chain->first ? &place_of(target, chain->last)->next : &chain->first) = link;
    chain->last = link;
}

static int chain_take(const struct peer *target, struct chain *chain)
{
    int link = chain->first;

    chain->first = place_of(target, link)->next;
    return link;
}

/* A change to the line, from taking its latch to telling those who were admitted. */
struct visit {
    struct peer *target;
    struct line *line;
    uint64_t word;
    int64_t now;
    struct chain admitted;
};

static struct visit visit_begin(struct peer *target)
{
    struct lock_block *lock_block = target->lock_block;

    latch_take(&lock_block->line.latch);
    return (struct visit){target, &lock_block->line, atomic_fetch_or(&lock_block->lock, LINED) & ~LINED,
                          .now = clock_now()};
}

/* Guests of one round are the holders of the next, and have all left before the one after that. */
static enum pass pass_now(const struct line *line)
{
    return !line->is_open ? PASS_IN_ORDER : line->round % 2 ? PASS_ODD_GUEST : PASS_EVEN_GUEST;
}

static void visit_end(struct visit *visit)
{
    struct peer *target = visit->target;
    enum pass pass = pass_now(visit->line);
    bool for_server = false;

    RELEASE(target->lock_block->lock, visit->word | (visit->line->waiting.first ? LINED : 0));
    RELEASE(visit->line->latch, false);
    while (visit->admitted.first) {
        int link = chain_take(target, &visit->admitted);
        const struct peer *claimant = target->window->peers[link - 1];

        RELEASE(place_of(target, link)->pass, pass);
        if (claimant && claimant->lock_block)
            server_wake(target->window, claimant->rank);
        else
            for_server = true;
    }
    if (for_server)
        server_wake(target->window, target->rank);
}

static void holder_add(struct visit *visit, enum lock_kind kind)
{
    visit->word += kind == LOCK_SHARED ? 1 : WRITING;
    visit->line->guests += visit->line->is_open;
}

static void admit(struct visit *visit, int link)
{
    enum lock_kind kind = place_of(visit->target, link)->kind;

    holder_add(visit, kind);
    visit->line->writers -= kind == LOCK_EXCLUSIVE;
    chain_append(visit->target, &visit->admitted, link);
}

static void rounds_restart(struct visit *visit)
{
    visit->line->round = 0;
    visit->line->round_began = visit->now;
}

static void hand_over(struct visit *visit)
{
    struct chain *waiting = &visit->line->waiting;

    while (waiting->first &&
           (!visit->word || (visit->word != WRITING && place_of(visit->target, waiting->first)->kind == LOCK_SHARED)))
        admit(visit, chain_take(visit->target, waiting));
    rounds_restart(visit);
}

static bool is_free_for(uint64_t word, enum lock_kind kind)
{
    return kind == LOCK_SHARED ? word < WRITING : !word;
}

static OUT_OF_LINE enum pass claim_in_line(struct peer *target, int rank, enum lock_kind kind)
{
    struct visit visit = visit_begin(target);
    struct line *line = visit.line;
    enum pass pass = PASS_NONE;

    if (line->waiting.first ? line->is_open && kind == LOCK_SHARED : is_free_for(visit.word, kind)) {
        holder_add(&visit, kind);
        pass = pass_now(line);
    } else {
        if (!line->waiting.first)
            rounds_restart(&visit);
        target->places[rank].kind = kind;
        STORE(target->places[rank].pass, PASS_NONE);
        chain_append(target, &line->waiting, rank + 1);
        line->writers += kind == LOCK_EXCLUSIVE;
    }
    visit_end(&visit);
    return pass;
}

struct claim window_lock_claim(struct peer *target, int rank, enum lock_kind kind)
{
    for (uint64_t word = LOAD(target->lock_block->lock); LIKELY(is_free_for(word, kind));)
        if (atomic_compare_exchange_weak(&target->lock_block->lock, &word, word + (kind == LOCK_SHARED ? 1 : WRITING)))
            return (struct claim){kind, PASS_IN_ORDER};
    return (struct claim){kind, claim_in_line(target, rank, kind)};
}

bool window_lock_granted(const struct peer *target, int rank, struct claim *claim)
{
    claim->pass = ACQUIRE(target->places[rank].pass);
    return claim->pass != PASS_NONE;
}

static OUT_OF_LINE void release_to_line(struct peer *target, struct claim claim)
{
    struct visit visit = visit_begin(target);
    struct line *line = visit.line;

    visit.word -= claim.kind == LOCK_SHARED ? 1 : WRITING;
    line->guests -= line->is_open && claim.pass == pass_now(line);
    if (line->is_open && visit.word == line->guests) {
        line->is_open = false;
        line->guests = 0;
        line->round++;
        line->stood_open = visit.now - line->opened;
        line->round_began = visit.now;
    }
    if (!visit.word)
        hand_over(&visit);
    visit_end(&visit);
}

void window_lock_release(struct peer *target, struct claim claim)
{
    for (uint64_t word = LOAD(target->lock_block->lock); LIKELY(!(word & LINED));)
        if (atomic_compare_exchange_weak(&target->lock_block->lock, &word,
                                         word - (claim.kind == LOCK_SHARED ? 1 : WRITING)))
            return;
    release_to_line(target, claim);
}

/* When this process last opened any door. A program that has needed one will need others. */
static int64_t opened_here;

static int64_t patience_from(const struct line *line, int64_t time)
{
    int64_t opened = MAX(line->opened, opened_here);

    return opened ? MAX(MIN((time - opened) / CALM_TO_PATIENCE, MOST_PATIENCE), LEAST_PATIENCE) : MOST_PATIENCE;
}

/* The long rounds grow only slowly, since the door may have stood open for a long computation that needed it. */
static int64_t round_patience(const struct line *line)
{
    int64_t extra = line->round % 2 ? MIN(2 * line->stood_open, (int64_t)line->round * MOST_PATIENCE) : 0;

    return patience_from(line, line->round_began) + extra;
}

static void door_open(struct visit *visit)
{
    struct line *line = visit->line;
    struct chain all = line->waiting;

    line->is_open = true;
    line->opened = opened_here = visit->now;
    line->waiting.first = 0;
    while (all.first) {
        int link = chain_take(visit->target, &all);

        if (place_of(visit->target, link)->kind == LOCK_SHARED)
            admit(visit, link);
        else
            chain_append(visit->target, &line->waiting, link);
    }
}

int64_t window_lock_press(struct peer *target)
{
    struct visit visit = visit_begin(target);
    const struct line *line = visit.line;
    int64_t delay = 0;

    if (line->writers && visit.word == WRITING) {
        delay = patience_from(line, visit.now);
    } else if (line->writers && !line->is_open) {
        delay = MAX(line->round_began + round_patience(line) - visit.now, 0);
        if (!delay)
            door_open(&visit);
    }
    visit_end(&visit);
    return delay;
}
