/* A team is all that messages and collectives know of a communicator, which embeds one. */
#pragma once

#include "base/table.h"
#include "boot/machine.h"

/* From ranks to processes. A process is a number in the table of link.h, where this job's ranks come first. */
struct rank_map {
    int size;
    int first, stride; /* rank r is process first + r * stride, unless `processes` lists them */
    int *processes;
};

static inline int rank_map_process(const struct rank_map *map, int rank)
{
    return map->processes ? map->processes[rank] : map->first + rank * map->stride;
}

/* A context is a multiple of CHANNELS. Adding a channel to it keeps these kinds of traffic apart. */
enum channel {
    CHANNEL_USER,
    CHANNEL_COLLECTIVE,    /* inside the local group */
    CHANNEL_ACROSS,        /* collectives, between the groups of an intercommunicator; else making one from a group */
    CHANNEL_CREATION,      /* making a communicator, under a user's tag */
    CHANNEL_PAIRING,       /* a partitioned receive finding its send, under a user's tag */
    CHANNEL_PARTITIONS,    /* the data of partitioned sends */
    CHANNEL_BESIDE_FABRIC, /* the data of messages that are too long for the fabric that matches them */
    CHANNELS = 8
};

/* Unique within the job by construction: it holds the process that made it, and that process's count of those made. */
uint64_t context_new(void);
enum { CONTEXT_COUNT_BITS = 40 };

/* One that differs from all of those by its top bit, and from its own kind by chance. */
static inline uint64_t context_of_hash(uint64_t hash)
{
    uint64_t top = (uint64_t)1 << 63, count = top / CHANNELS - 1;

    return ((top + CHANNELS - 1) / CHANNELS + hash % count) * CHANNELS;
}

enum { CONTEXT_WORLD = 0, CONTEXT_SELF = CHANNELS, CONTEXT_SLOTS = 2 * CHANNELS };

/* Where the ranks of a group run. Its nodes are numbered in the order of their lowest ranks. */
struct placement {
    int references;
    struct rank_map map; /* of the teams that share it, which keep the list alive */
    int node_count;
    int fewest, most; /* ranks on a node */
    bool consecutive; /* each node holds a range of ranks */
    int *ranks;       /* node by node, each in rising order */
    int *starts;      /* by node, and one more: where it begins in `ranks` */
    int node_of[];    /* by rank */
};

static inline int placement_node_size(const struct placement *placement, int node)
{
    return placement->starts[node + 1] - placement->starts[node];
}

/* `nodes` names each rank's node by a number below `limit`. The result is one block, with one reference. */
struct placement *placement_new(int size, const int *nodes, int limit);

struct team {
    struct object object;
    uint64_t context;
    int rank;
    /* Copies of the groups' maps, whose lists the communicator keeps alive. Ranks in point-to-point calls
     * are those of `remote`, which equals `local` unless `inter`. */
    struct rank_map local, remote;
    bool inter;
    bool oversubscribed; /* this node's ranks outnumber their cores; the same on every rank of the node */
    bool placed;         /* `placement` has been worked out */
    /* These two are the same on every rank of the node. */
    uint32_t area_bytes; /* how much a collective should publish at a time; 0 if it cannot */
    struct place (*place_of)(int process);
    struct placement *placement;
    /* For coll/. All zeros in a new team. */
    uint32_t started, made; /* how many nonblocking and persistent collectives have taken a tag */
    int blocking_tag;
    struct coll_cache *cache;
    struct tier *tier;
    /* Frees the communicator after the last reference. It may run on any thread, so it calls no user's code. */
    void (*destroy)(struct team *team);
};

/* Its members are of more than one job. */
bool team_spans_jobs(const struct team *team);

/* A new context for a team that is made from this one. */
uint64_t context_from(const struct team *parent);

/* Call the first once the maps are filled, and the second before their lists go. Both take constant time. */
void team_place(struct team *team);
void team_unplace(struct team *team);

/* That of the local group, or NULL if it is all on one node. The first call works it out. */
const struct placement *team_placement(struct team *team);

static inline void team_retain(struct team *team)
{
    team->object.references++;
}

static inline void team_release(struct team *team)
{
    if (UNLIKELY(--team->object.references == 0))
        team->destroy(team);
}
