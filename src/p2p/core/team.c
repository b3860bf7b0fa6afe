#include "p2p/core/team.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/memory.h"
#include "boot/jobs.h"
#include "transport/area.h"
#include "transport/presence.h"

uint64_t context_new(void)
{
    static uint64_t latest = CONTEXT_SLOTS;

    latest += CHANNELS;
    if (latest >> CONTEXT_COUNT_BITS)
        error_fatal("this rank has made 2^37 communicators, which is the limit. Reuse them.");
    return (uint64_t)job.rank << CONTEXT_COUNT_BITS | latest;
}

static bool map_leaves_job(const struct rank_map *map)
{
    for (int rank = 0; foreign_job_count && rank < map->size; rank++)
        if (rank_map_process(map, rank) >= job.size)
            return true;
    return false;
}

bool team_spans_jobs(const struct team *team)
{
    return map_leaves_job(&team->local) || (team->inter && map_leaves_job(&team->remote));
}

uint64_t context_from(const struct team *parent)
{
    return team_spans_jobs(parent) ? context_of_hash(hash_add(job.id, context_new())) : context_new();
}

struct placement *placement_new(int size, const int *nodes, int limit)
{
    size_t numbers = 2 * (size_t)size + (size_t)MIN(size, limit) + 1;
    struct placement *placement = memory_zeroed(1, sizeof *placement + numbers * sizeof(int));
    int *node_of = placement->node_of, *ranks = node_of + size, *starts = ranks + size;
    int *labels = memory_zeroed((size_t)limit, sizeof *labels); /* one more than the new number, or 0 */

    placement->references = 1;
    placement->ranks = ranks;
    placement->starts = starts;
    placement->fewest = size;
    placement->consecutive = true;
    for (int rank = 0; rank < size; rank++) {
        if (!labels[nodes[rank]])
            labels[nodes[rank]] = ++placement->node_count;
        node_of[rank] = labels[nodes[rank]] - 1;
        placement->consecutive &= node_of[rank] == placement->node_count - 1;
        starts[node_of[rank]]++;
    }
    free(labels);

    /* A counting sort: each count becomes its node's end, and then falls to its start. */
    for (int node = 0; node < placement->node_count; node++) {
        placement->fewest = MIN(placement->fewest, starts[node]);
        placement->most = MAX(placement->most, starts[node]);
        starts[node] += node ? starts[node - 1] : 0;
    }
    starts[placement->node_count] = size;
    for (int rank = size - 1; rank >= 0; rank--)
        ranks[--starts[node_of[rank]]] = rank;
    return placement;
}

/* Where the latest placement for such a map is remembered, so that duplicates share it. It holds no reference. */
static struct placement **placement_slot(const struct rank_map *map)
{
    enum { SLOTS = 61 };
    static struct placement *latest[SLOTS];
    size_t hash = ((size_t)map->size * 31 + (size_t)map->first) * 31 + (size_t)map->stride;

    return &latest[(hash + (uintptr_t)map->processes) % SLOTS];
}

static struct placement *placement_find(const struct rank_map *map)
{
    struct placement **slot = placement_slot(map);
    const struct rank_map *known = *slot ? &(*slot)->map : NULL;

    if (known && known->size == map->size && known->first == map->first && known->stride == map->stride &&
        known->processes == map->processes) {
        (*slot)->references++;
        return *slot;
    }

    int *nodes = memory_resize(NULL, (size_t)map->size, sizeof *nodes);
    bool spans = false;

    for (int rank = 0; rank < map->size; rank++) {
        nodes[rank] = boot_node(rank_map_process(map, rank));
        spans |= nodes[rank] != nodes[0];
    }
    if (spans) {
        *slot = placement_new(map->size, nodes, map_leaves_job(map) ? processes_known() : job.node_count);
        (*slot)->map = *map;
    }
    free(nodes);
    return spans ? *slot : NULL;
}

const struct placement *team_placement(struct team *team)
{
    if (!team->placed)
        team->placement = placement_find(&team->local);
    team->placed = true;
    return team->placement;
}

void team_place(struct team *team)
{
    team->oversubscribed = node_is_oversubscribed();
    team->area_bytes = (uint32_t)area_limit();
    team->place_of = node_place;
    team->placed = job.node_count == 1 && !foreign_job_count;
}

void team_unplace(struct team *team)
{
    struct placement *placement = team->placement;

    if (!placement || --placement->references)
        return;
    if (*placement_slot(&placement->map) == placement)
        *placement_slot(&placement->map) = NULL;
    free(placement);
}
