/* A team's tree. Its ranks divide into nodes; those of a node into packages, NUMA nodes and L3 caches; and wherever
 * that leaves more than `thresholds.fan` parts, neighbouring parts are joined in a tier between. A rank keeps only the
 * tiers that hold it, and works each out when it is first needed. */
#pragma once

#include "coll/sched.h"

/* The kinds of part inside a node, from the outermost. */
enum { PLACE_KINDS = 3 };

/* -1 where the rank's binding spans several. */
static inline int place_part(struct place place, int kind)
{
    return (int[PLACE_KINDS]){place.package, place.numa, place.cache}[kind];
}

struct tier {
    int size, rank;
    int *members; /* their ranks in the team, rising; NULL for the whole team */
    bool spans_nodes;
    bool is_divided, by_hardware;
    const struct placement *parts; /* of its members, with parts for nodes; NULL at the bottom */
    struct tier *inner;            /* this rank's part */
    /* Once it is surveyed: at each tier from here down the parts are all alike; they hold consecutive ranks. */
    bool is_surveyed, is_uniform, is_ordered;
};

/* That of the schedule's present ranks, or NULL if they are leaders or a lane. */
struct tier *sched_tier(const struct sched *s);

/* That of this rank's node. The schedule must be on the whole team. */
struct tier *sched_node_tier(const struct sched *s);

bool sched_spans_nodes(const struct sched *s);

/* The parts of that tier, as tier_parts. A team that is too small to divide takes no memory for it. */
const struct placement *sched_parts(const struct sched *s, int64_t bytes);

/* Its parts, if they are worth heeding for so many bytes. All its members get the same answer. */
const struct placement *tier_parts(struct team *team, struct tier *tier, int64_t bytes);

/* It is inside a node and divides evenly all the way down, in rank order too if that is asked for. */
bool tier_has_lanes(struct team *team, struct tier *tier, bool in_order);

static inline int tier_member(const struct tier *tier, int rank)
{
    return tier->members ? tier->members[rank] : rank;
}

static inline struct subteam tier_subteam(struct tier *tier)
{
    return (struct subteam){tier->members, tier->size, tier->rank, tier};
}

/* Those of a tier inside a node, by member. Free them. */
struct place *tier_places(const struct team *team, const struct tier *tier);

/* For qsort and bsearch. */
int ranks_compare(const void *a, const void *b);

/* The rank in this rank's part of a rank of the tier, or 0 if that lies in another part. So a part's leader is the
 * root if it holds that, and otherwise its first rank. */
int tier_inner_root(const struct tier *tier, int root);

/* From each part, the member that has `inner_rank` there, but the root from its own if that is not -1. Free it. */
int *tier_cross_section(const struct tier *tier, int inner_rank, int root);

void tiers_free(struct team *team);
