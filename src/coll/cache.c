/* Blocking calls, and the schedules that they keep for the next call with the same arguments.
 *
 * A team lists its last few schedules, the most recently used first. All teams share one budget, for which the
 * oldest schedule makes room even if it is often used: building it again now and then costs less than keeping track
 * on every call. A running schedule is neither reused nor dropped, since its waits and operators let other calls in.
 * A hit and a miss send the same messages, so ranks need not agree on which they had. */
#include "base/list.h"
#include "base/memory.h"
#include "coll/neighbor/neighbor.h"
#include "coll/tiers.h"

#include <string.h>

enum { MOST_A_TEAM = 8, MOST_IN_ALL = 256, MOST_BYTES = 8 << 20 };

struct coll_cache {
    /* It owns its arrays, and a reference to each datatype and to the operator, so no new one can take an address. */
    struct coll_args args;
    bool running;
    struct sched sched;
    struct coll_cache *next;
    struct list by_age;
    size_t bytes;
};

static struct list oldest_first = LIST_INIT(oldest_first);
static size_t kept_count, kept_bytes;

/* `side` is one of the two in `args`. */
static size_t array_length(const struct team *team, const struct coll_args *args, const struct blocks *side)
{
    if (args->kind > COLL_KINDS)
        return (size_t)(side == &args->send ? args->neighborhood.out_count : args->neighborhood.in_count);
    return (size_t)(args->kind == COLL_REDUCE_SCATTER ? team->local.size : team->remote.size);
}

static size_t numbers_bytes(struct numbers numbers, size_t length)
{
    return numbers.values ? length * (numbers.wide ? sizeof(int64_t) : sizeof(int)) : 0;
}

static bool arrays_equal(const void *a, size_t a_bytes, const void *b, size_t b_bytes)
{
    return a_bytes == b_bytes && (!a_bytes || memcmp(a, b, a_bytes) == 0);
}

static bool numbers_equal(struct numbers a, struct numbers b, size_t length)
{
    return arrays_equal(a.values, numbers_bytes(a, length), b.values, numbers_bytes(b, length));
}

static size_t types_bytes(const struct blocks *blocks, size_t length)
{
    return blocks->types ? length * sizeof(struct datatype *) : 0;
}

OUT_OF_LINE static bool block_arrays_equal(const struct blocks *a, const struct blocks *b, size_t length)
{
    return numbers_equal(a->counts, b->counts, length) && numbers_equal(a->displacements, b->displacements, length) &&
           arrays_equal(a->types, types_bytes(a, length), b->types, types_bytes(b, length));
}

INLINE bool blocks_equal(const struct blocks *a, const struct blocks *b, size_t length)
{
    return a->data.base == b->data.base && a->data.count == b->data.count && a->data.type == b->data.type &&
           (LIKELY(!a->counts.values && !b->counts.values) || block_arrays_equal(a, b, length));
}

INLINE bool entry_serves(const struct coll_cache *entry, const struct team *team, const struct coll_args *args)
{
    const struct coll_args *kept = &entry->args;

    return kept->kind == args->kind && kept->root == args->root && kept->in_place == args->in_place &&
           kept->root_has_counts == args->root_has_counts && kept->op == args->op && !entry->running &&
           blocks_equal(&kept->recv, &args->recv, array_length(team, args, &args->recv)) &&
           blocks_equal(&kept->send, &args->send, array_length(team, args, &args->send));
}

static void blocks_each_type(const struct blocks *blocks, size_t length, void (*visit)(struct datatype *type))
{
    if (blocks->data.type)
        visit(blocks->data.type);
    for (size_t i = 0; blocks->types && i < length; i++)
        visit(blocks->types[i]);
}

static void *array_keep(const void *array, size_t bytes)
{
    return bytes ? memory_copy(array, bytes) : NULL;
}

static void blocks_keep(struct blocks *blocks, size_t length)
{
    blocks->counts.values = array_keep(blocks->counts.values, numbers_bytes(blocks->counts, length));
    blocks->displacements.values =
        array_keep(blocks->displacements.values, numbers_bytes(blocks->displacements, length));
    blocks->types = array_keep(blocks->types, types_bytes(blocks, length));
    blocks_each_type(blocks, length, datatype_retain);
}

static void blocks_drop(struct blocks *blocks, size_t length)
{
    blocks_each_type(blocks, length, datatype_release);
    free((void *)blocks->counts.values);
    free((void *)blocks->displacements.values);
    free(blocks->types);
}

static void entry_drop(struct coll_cache *entry)
{
    struct team *team = entry->sched.team;
    struct coll_cache **link = &team->cache;

    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    list_remove(&entry->by_age);
    kept_count--;
    kept_bytes -= entry->bytes;
    blocks_drop(&entry->args.send, array_length(team, &entry->args, &entry->args.send));
    blocks_drop(&entry->args.recv, array_length(team, &entry->args, &entry->args.recv));
    if (entry->args.op)
        op_release(entry->args.op);
    sched_clear(&entry->sched);
    free(entry);
}

/* Puts the entry first on its team, and makes room for it in the budget. */
static void entry_keep(struct coll_cache *entry, struct team *team, const struct coll_args *args)
{
    entry->args = *args;
    entry->running = false;
    blocks_keep(&entry->args.send, array_length(team, args, &args->send));
    blocks_keep(&entry->args.recv, array_length(team, args, &args->recv));
    if (args->op)
        op_retain(args->op);
    kept_count++;
    kept_bytes += entry->bytes;
    LIST_EACH (node, &oldest_first) {
        struct coll_cache *old = CONTAINER_OF(node, struct coll_cache, by_age);

        if (kept_count <= MOST_IN_ALL && kept_bytes <= MOST_BYTES)
            break;
        if (!old->running)
            entry_drop(old);
    }
    list_append(&oldest_first, &entry->by_age);
    entry->next = team->cache;
    team->cache = entry;
}

INLINE int entry_run(struct coll_cache *entry)
{
    entry->running = true;
    int error = sched_run(&entry->sched);
    entry->running = false;
    return error;
}

static void blocks_count(struct census *census, const struct blocks *blocks, size_t length)
{
    census->bytes += numbers_bytes(blocks->counts, length) + numbers_bytes(blocks->displacements, length) +
                     types_bytes(blocks, length);
    census_add(census, blocks->data.type);
    for (size_t i = 0; blocks->types && i < length; i++)
        census_add(census, blocks->types[i]);
}

/* All that keeping a schedule would keep alive. The program may free its datatypes at any time, so they count. */
static size_t entry_bytes(const struct sched *s, const struct coll_args *args)
{
    struct census census = census_begin(MOST_BYTES);

    blocks_count(&census, &args->send, array_length(s->team, args, &args->send));
    blocks_count(&census, &args->recv, array_length(s->team, args, &args->recv));
    for (const struct step *step = s->steps; step != sched_end(s); step++) {
        census_add(&census, step->data.type);
        census_add(&census, step->other.type);
    }
    return census.bytes + (size_t)s->step_capacity * sizeof(struct step) + s->scratch_bytes;
}

/* The entry for a call that the team's latest does not serve. It becomes the latest, unless it is too large to keep. */
static struct coll_cache *entry_find(struct team *team, const struct coll_args *args)
{
    struct coll_cache *entry, *last = NULL;
    int count = 0;

    for (; (entry = last ? last->next : team->cache); last = entry, count++) {
        if (last && entry_serves(entry, team, args)) {
            last->next = entry->next;
            entry->next = team->cache;
            team->cache = entry;
            return entry;
        }
    }
    if (count >= MOST_A_TEAM && !last->running)
        entry_drop(last);

    entry = memory_resize(NULL, 1, sizeof *entry);
    sched_init(&entry->sched, team);
    (args->kind > COLL_KINDS ? neighbor_build : coll_build)(&entry->sched, args);
    entry->bytes = entry_bytes(&entry->sched, args);
    if (entry->bytes <= MOST_BYTES / 2)
        entry_keep(entry, team, args);
    return entry;
}

static void entry_free(struct coll_cache *entry)
{
    sched_clear(&entry->sched);
    free(entry);
}

OUT_OF_LINE static int run_other_than_latest(struct team *team, const struct coll_args *args)
{
    struct coll_cache *entry = entry_find(team, args);
    bool kept = entry == team->cache;
    int error = entry_run(entry);

    if (!kept)
        entry_free(entry);
    return error;
}

void coll_build_again(struct sched *s, const struct coll_args *args)
{
    struct team *team = s->team;
    struct coll_cache *entry =
        team->cache && entry_serves(team->cache, team, args) ? team->cache : entry_find(team, args);

    sched_extend(s, &entry->sched);
    if (entry != team->cache)
        entry_free(entry);
}

int coll_run(struct team *team, const struct coll_args *args)
{
    if (LIKELY(team->cache && entry_serves(team->cache, team, args)))
        return entry_run(team->cache);
    return run_other_than_latest(team, args);
}

void coll_forget(struct team *team)
{
    for (struct coll_cache *entry = team->cache, *next; entry; entry = next) {
        next = entry->next;
        entry_drop(entry);
    }
    tiers_free(team);
}
