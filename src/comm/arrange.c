/* Making communicators that have a topology.
 *
 * The topology's ranks are its vertices, and the rank of the parent that takes a vertex's place is its holder. Every
 * rank works out the same holders (reorder.h), which then are the new group. The edges of a distributed graph stay
 * spread over the ranks throughout. */
#include "comm/arrange.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/machine.h"
#include "coll/coll.h"
#include "comm/create.h"
#include "comm/grid.h"
#include "comm/reorder.h"

#include <string.h>

static int pair_exchange(struct team *team, struct buffer out, int to, struct buffer in, int from)
{
    struct sched s;

    sched_init(&s, team);
    sched_recv(&s, in, from);
    sched_send(&s, out, to);
    return sched_run_once(&s);
}

static struct buffer buffer_of_edges(struct edge *items, int count)
{
    return buffer_of_bytes(items, count * sizeof *items);
}

/* Sends all but the first `kept` edges to one rank, and puts those from another in their place. */
static int edges_pass(struct team *team, struct edges *edges, int kept, int to, int from)
{
    int leaving = edges->count - kept, coming = 0;

    TRY(pair_exchange(team, buffer_of_bytes(&leaving, sizeof leaving), to, buffer_of_bytes(&coming, sizeof coming),
                      from));

    struct edge *items = memory_resize(NULL, (size_t)kept + coming, sizeof *items);
    int error = pair_exchange(team, buffer_of_edges(edges->items + kept, leaving), to,
                              buffer_of_edges(items + kept, coming), from);

    memcpy(items, edges->items, kept * sizeof *items);
    free(edges->items);
    *edges = (struct edges){kept + coming, items};
    return error;
}

static int edge_compare(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;

    return a->peer != b->peer ? a->peer - b->peer : a->weight - b->weight;
}

/* An edge makes one hop for each bit of its distance round the ring of ranks. So a rank talks to log P others, and
 * nobody needs to be told who will send. */
int edges_deliver(struct team *team, struct edges *edges)
{
    int64_t size = team->local.size, rank = team->rank;

    for (int64_t hop = 1; hop < size; hop *= 2) {
        int kept = 0;

        for (int i = 0; i < edges->count; i++) {
            struct edge edge = edges->items[i];

            if ((edge.owner - rank + size) % size & hop)
                continue;
            edges->items[i] = edges->items[kept];
            edges->items[kept++] = edge;
        }
        TRY(edges_pass(team, edges, kept, (int)((rank + hop) % size), (int)((rank - hop + size) % size)));
    }
    qsort(edges->items, edges->count, sizeof *edges->items, edge_compare);
    return OK;
}

static int *holders_in_order(int size)
{
    int *holders = memory_resize(NULL, size, sizeof *holders);

    for (int vertex = 0; vertex < size; vertex++)
        holders[vertex] = vertex;
    return holders;
}

static int vertex_held(const int *holders, int size, int rank)
{
    for (int vertex = 0; vertex < size; vertex++)
        if (holders[vertex] == rank)
            return vertex;
    return NO_RANK;
}

static int holders_join(struct comm *parent, int size, const int *holders, struct comm **result)
{
    struct group *group;

    TRY(group_include(parent->local, size, holders, &group));

    int error = comm_create(parent, group, result);

    group_release(group);
    return error;
}

static struct site *sites_by_node(struct team *team)
{
    struct site *sites = memory_zeroed(team->local.size, sizeof *sites);

    for (int rank = 0; team_placement(team) && rank < team->local.size; rank++)
        sites[rank].node = team->placement->node_of[rank];
    return sites;
}

/* Every order of two vertices cuts the same, so hwloc is not loaded for them. The caller frees `sites` either way. */
static int sites_gather(struct team *team, int vertices, struct site **sites)
{
    *sites = sites_by_node(team);
    if (vertices <= 2)
        return OK;
    (*sites)[team->rank].numa = machine_place().numa;
    return coll_allgather(team, *sites, sizeof **sites);
}

int grid_map(struct team *team, const struct grid *grid)
{
    int size = grid_size(grid), *holders = holders_in_order(size);
    struct site *sites = sites_by_node(team);

    reorder_grid(grid, sites, holders);

    int vertex = vertex_held(holders, size, team->rank);

    free(sites);
    free(holders);
    return vertex;
}

int arrange_grid(struct comm *parent, const struct grid *grid, bool reorder, struct comm **result)
{
    int size = grid_size(grid), *holders = holders_in_order(size);
    struct site *sites = NULL;
    int error = reorder ? sites_gather(&parent->team, size, &sites) : OK;

    if (!error && reorder)
        reorder_grid(grid, sites, holders);
    if (!error)
        error = holders_join(parent, size, holders, result);
    if (!error && *result)
        (*result)->topology = topology_of_grid(grid, (*result)->team.rank);
    free(sites);
    free(holders);
    return error;
}

int arrange_subgrid(struct comm *parent, const int *kept, struct comm **result)
{
    const struct grid *whole = &parent->topology->grid;
    int rank = parent->team.rank, corner = rank;

    for (int i = 0; i < whole->dimensions; i++)
        if (kept[i])
            corner -= grid_coordinate(whole, rank, i) * grid_stride(whole, i);
    TRY(comm_split(parent, corner, rank, result));

    struct grid slice = {.dims = memory_resize(NULL, whole->dimensions, sizeof(int)),
                         .periods = memory_resize(NULL, whole->dimensions, sizeof(int))};

    for (int i = 0; i < whole->dimensions; i++)
        if (kept[i]) {
            slice.dims[slice.dimensions] = whole->dims[i];
            slice.periods[slice.dimensions++] = whole->periods[i];
        }
    (*result)->topology = topology_of_grid(&slice, (*result)->team.rank);
    free(slice.dims);
    free(slice.periods);
    return OK;
}

int arrange_graph(struct comm *parent, int size, const int *index, const int *edges, struct comm **result)
{
    int rank = parent->team.rank;

    TRY(comm_split(parent, rank < size ? 0 : NO_COLOR, rank, result));
    if (*result)
        (*result)->topology = topology_of_graph(size, index, edges, rank);
    return OK;
}

/* A survey that each rank answers from its own edges. */
struct team_survey {
    struct survey survey;
    struct team *team;
    struct edges own;
};

static int team_wishes(struct survey *survey, const struct clusters *clusters, struct wish *wishes)
{
    struct team_survey *self = CONTAINER_OF(survey, struct team_survey, survey);
    struct edges border = {.items = memory_resize(NULL, self->own.count, sizeof *border.items)};

    for (int i = 0; i < self->own.count; i++)
        border.count += clusters_may_join(clusters, self->own.items[i], &border.items[border.count]);

    int error = edges_deliver(self->team, &border);

    wishes[self->team->rank] = wish_choose(border);
    free(border.items);
    return error ? error : coll_allgather(self->team, wishes, sizeof *wishes);
}

static int team_cut(struct survey *survey, const int *domains, int64_t *weight)
{
    struct team_survey *self = CONTAINER_OF(survey, struct team_survey, survey);

    *weight = edges_cut(self->own, domains);
    return coll_allreduce(self->team, OP_SUM, (struct buffer){weight, 1, datatype_int64});
}

/* Finds the holders, and hands each vertex's edges to its holder. */
static int distributed_reorder(struct team *team, struct edges *own, int *holders)
{
    struct team_survey asked = {{team_wishes, team_cut}, team, *own};
    int size = team->local.size;
    struct site *sites;
    int error = sites_gather(team, size, &sites);

    if (!error)
        error = reorder_graph(&asked.survey, size, sites, holders);
    free(sites);
    return error ? error : edges_pass(team, own, 0, holders[team->rank], vertex_held(holders, size, team->rank));
}

int arrange_distributed(struct comm *parent, struct edges *own, bool weighted, bool reorder, struct comm **result)
{
    int size = parent->team.local.size, *holders = holders_in_order(size);
    int error = reorder ? distributed_reorder(&parent->team, own, holders) : OK;

    if (!error)
        error = holders_join(parent, size, holders, result);
    if (!error)
        (*result)->topology = topology_of_edges(*own, weighted);
    free(holders);
    return error;
}
