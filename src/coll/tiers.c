#include "coll/tiers.h"

#include "base/hash.h"
#include "base/memory.h"
#include "coll/thresholds.h"

struct tier *sched_tier(const struct sched *s)
{
    struct team *team = s->team;

    if (s->members)
        return s->tier;
    if (!team->tier) {
        team->tier = NEW(struct tier);
        *team->tier = (struct tier){team->local.size, team->rank, .spans_nodes = team_placement(team)};
    }
    return team->tier;
}

/* The outermost kind of part that both divides the ranks and joins some, or NULL. */
static struct placement *hardware_parts(const struct place *places, int size, int *labels)
{
    for (int kind = 0; kind < PLACE_KINDS; kind++) {
        int limit = 0;

        for (int rank = 0; rank < size; rank++) {
            labels[rank] = 1 + place_part(places[rank], kind);
            limit = MAX(limit, labels[rank] + 1);
        }

        struct placement *parts = placement_new(size, labels, limit);

        if (parts->node_count > 1 && parts->most > 1)
            return parts;
        free(parts);
    }
    return NULL;
}

static struct placement *parts_find(const struct place *places, int size, bool *by_hardware)
{
    int *labels = memory_zeroed((size_t)size, sizeof *labels);
    struct placement *parts = hardware_parts(places, size, labels);
    int64_t count = parts ? parts->node_count : size, fan = thresholds.fan;

    *by_hardware = parts;
    if (count > fan) {
        int64_t joined = MIN((count + fan - 1) / fan, fan);

        for (int rank = 0; rank < size; rank++)
            labels[rank] = (int)((parts ? parts->node_of[rank] : rank) * joined / count);
        free(parts);
        parts = placement_new(size, labels, (int)joined);
    }
    free(labels);
    return parts;
}

struct place *tier_places(const struct team *team, const struct tier *tier)
{
    struct place *places = memory_zeroed((size_t)tier->size, sizeof *places);

    for (int rank = 0; rank < tier->size; rank++)
        places[rank] = team->place_of(rank_map_process(&team->local, tier_member(tier, rank)));
    return places;
}

static void divide(struct team *team, struct tier *tier)
{
    if (tier->is_divided)
        return;
    tier->is_divided = true;
    if (tier->spans_nodes) {
        tier->parts = team_placement(team);
    } else {
        struct place *places = tier_places(team, tier);

        tier->parts = parts_find(places, tier->size, &tier->by_hardware);
        free(places);
    }
    if (!tier->parts)
        return;

    int part = tier->parts->node_of[tier->rank];
    struct tier *inner = tier->inner = NEW(struct tier);

    inner->size = placement_node_size(tier->parts, part);
    inner->members = memory_zeroed((size_t)inner->size, sizeof *inner->members);
    for (int rank = 0; rank < inner->size; rank++)
        inner->members[rank] = tier_member(tier, tier->parts->ranks[tier->parts->starts[part] + rank]);
    inner->rank = tier_inner_root(tier, tier->rank);
}

static bool is_worth_dividing(int size, int64_t bytes)
{
    return size > (bytes < thresholds.long_bytes ? thresholds.fan : 2);
}

const struct placement *tier_parts(struct team *team, struct tier *tier, int64_t bytes)
{
    if (!tier || (!tier->spans_nodes && !is_worth_dividing(tier->size, bytes)))
        return NULL;
    divide(team, tier);
    /* Ranks that take turns on cores pay for every round, and gain nothing from a tier that the hardware lacks. */
    return tier->spans_nodes || tier->by_hardware || !team->oversubscribed ? tier->parts : NULL;
}

struct tier *sched_node_tier(const struct sched *s)
{
    struct tier *tier = sched_tier(s);

    if (!tier->spans_nodes)
        return tier;
    divide(s->team, tier);
    return tier->inner;
}

bool sched_spans_nodes(const struct sched *s)
{
    return s->members ? s->between_nodes : team_placement(s->team) != NULL;
}

const struct placement *sched_parts(const struct sched *s, int64_t bytes)
{
    return sched_spans_nodes(s) || is_worth_dividing(s->size, bytes) ? tier_parts(s->team, sched_tier(s), bytes) : NULL;
}

/* Clears the tier's findings that these ranks disprove, and returns a hash of the shape of their tree. */
static uint64_t survey(struct tier *tier, const struct place *places, int size)
{
    bool by_hardware;
    struct placement *parts = parts_find(places, size, &by_hardware);
    struct place *inner = memory_zeroed((size_t)size, sizeof *inner);
    uint64_t shape = (uint64_t)size, first = 0;

    for (int part = 0; parts && part < parts->node_count; part++) {
        for (int rank = 0; rank < placement_node_size(parts, part); rank++)
            inner[rank] = places[parts->ranks[parts->starts[part] + rank]];

        uint64_t own = survey(tier, inner, placement_node_size(parts, part));

        first = part ? first : own;
        tier->is_uniform &= own == first;
        tier->is_ordered &= parts->consecutive;
    }
    for (int rank = 0; parts && rank < size; rank++)
        shape = hash_add(shape, (uint64_t)parts->node_of[rank]);
    free(inner);
    free(parts);
    return hash_add(shape, first);
}

bool tier_has_lanes(struct team *team, struct tier *tier, bool in_order)
{
    if (!tier || tier->spans_nodes)
        return false;
    if (!tier->is_surveyed) {
        struct place *places = tier_places(team, tier);

        tier->is_surveyed = tier->is_uniform = tier->is_ordered = true;
        survey(tier, places, tier->size);
        free(places);
        for (struct tier *at = tier; at; at = at->inner)
            divide(team, at);
    }
    return tier->is_uniform && (tier->is_ordered || !in_order);
}

int ranks_compare(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

int tier_inner_root(const struct tier *tier, int root)
{
    const struct placement *parts = tier->parts;
    int part = parts->node_of[tier->rank];
    const int *ranks = parts->ranks + parts->starts[part];
    const int *found = bsearch(&root, ranks, (size_t)placement_node_size(parts, part), sizeof root, ranks_compare);

    return found ? (int)(found - ranks) : 0;
}

int *tier_cross_section(const struct tier *tier, int inner_rank, int root)
{
    const struct placement *parts = tier->parts;
    int *members = memory_resize(NULL, (size_t)parts->node_count, sizeof *members);

    for (int part = 0; part < parts->node_count; part++)
        members[part] = tier_member(tier, parts->ranks[parts->starts[part] + inner_rank]);
    if (root >= 0)
        members[parts->node_of[root]] = tier_member(tier, root);
    return members;
}

void tiers_free(struct team *team)
{
    for (struct tier *tier = team->tier, *inner; tier; tier = inner) {
        inner = tier->inner;
        if (!tier->spans_nodes)
            free((void *)tier->parts);
        free(tier->members);
        free(tier);
    }
    team->tier = NULL;
}
