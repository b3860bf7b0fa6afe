/* Reordering goes level by level. A level's domains are the nodes, and then the NUMA domains; a scope is a domain of
 * the level above, whose vertices are divided among its own domains. A division is kept only if it cuts less.
 *
 * A grid is divided by recursive bisection. A graph is first gathered into clusters by rounds of heavy-edge matching,
 * for which a rank needs only one wish from each cluster; the clusters are then packed into the domains.
 * Either takes a rank memory in proportion to P, and time in proportion to P times powers of log P. */
#include "comm/reorder.h"

#include "base/error.h"
#include "base/memory.h"
#include "comm/grid.h"

#include <string.h>

/* What differs between a grid and a graph. */
struct shape {
    int size;
    int (*cut)(struct shape *shape, const int *domains, int64_t *weight);
    /* Precedes a level's divisions, unless NULL. `limit` is the size of its largest domain. */
    int (*prepare)(struct shape *shape, const int *scopes, int limit);
    /* Permutes a scope's vertices, which come in rising order, so that domain d gets those from starts[d] on. */
    void (*divide)(struct shape *shape, int *vertices, const int *starts, int domain_count);
};

static int *ints_new(int count)
{
    return memory_zeroed(count, sizeof(int));
}

/* Something to be sorted, by its keys and then by itself. */
struct keyed {
    int64_t keys[3];
    int item;
};

static int keyed_compare(const void *left, const void *right)
{
    const struct keyed *a = left, *b = right;

    for (size_t i = 0; i < COUNT_OF(a->keys); i++)
        if (a->keys[i] != b->keys[i])
            return a->keys[i] < b->keys[i] ? -1 : 1;
    return a->item - b->item;
}

/* Sorts, and lists the items unless `items` is NULL. */
static void keyed_sort(struct keyed *list, int count, int *items)
{
    qsort(list, count, sizeof *list, keyed_compare);
    for (int i = 0; items && i < count; i++)
        items[i] = list[i].item;
}

/* By rank. A domain is known by one of its ranks. */
static int *domains_find(int size, const struct site *sites, bool by_numa)
{
    struct keyed *list = memory_resize(NULL, size, sizeof *list);
    int *domains = ints_new(size);

    for (int rank = 0; rank < size; rank++)
        list[rank] = (struct keyed){{sites[rank].node, by_numa ? sites[rank].numa : 0}, rank};
    keyed_sort(list, size, NULL);
    for (int i = 0, first = 0; i < size; i++) {
        if (memcmp(list[i].keys, list[first].keys, sizeof list->keys))
            first = i;
        domains[list[i].item] = list[first].item;
    }
    free(list);
    return domains;
}

/* One level. Its ranks are lined up scope by scope, and there domain by domain from the largest. */
struct lineup {
    const int *scopes, *domains; /* by rank */
    int *ranks, *starts;         /* a start for each domain, and one more */
    int domain_count, largest;
    bool divides; /* some scope has several domains */
};

static struct lineup lineup_make(int size, const int *scopes, const int *domains)
{
    struct lineup line = {.scopes = scopes, .domains = domains, .ranks = ints_new(size), .starts = ints_new(size + 1)};
    struct keyed *list = memory_resize(NULL, size, sizeof *list);
    int *sizes = ints_new(size);

    for (int rank = 0; rank < size; rank++)
        sizes[domains[rank]]++;
    for (int rank = 0; rank < size; rank++)
        list[rank] = (struct keyed){{scopes[rank], -sizes[domains[rank]], domains[rank]}, rank};
    keyed_sort(list, size, line.ranks);
    for (int i = 0; i < size; i += sizes[domains[line.ranks[i]]]) {
        line.starts[line.domain_count++] = i;
        line.largest = MAX(line.largest, sizes[domains[line.ranks[i]]]);
        line.divides |= i && scopes[line.ranks[i]] == scopes[line.ranks[i - 1]];
    }
    line.starts[line.domain_count] = size;
    free(sizes);
    free(list);
    return line;
}

/* Proposes new holders. */
static int level_divide(struct shape *shape, const struct lineup *line, const int *holders, int *proposed)
{
    int size = shape->size, *vertices = ints_new(size), *scopes = ints_new(size);
    struct keyed *list = memory_resize(NULL, size, sizeof *list);

    for (int vertex = 0; vertex < size; vertex++) {
        scopes[vertex] = line->scopes[holders[vertex]];
        list[vertex] = (struct keyed){{scopes[vertex]}, vertex};
    }
    keyed_sort(list, size, vertices);

    int error = shape->prepare ? shape->prepare(shape, scopes, line->largest) : OK;

    for (int first = 0, end = 1; !error && end <= line->domain_count; end++)
        if (end == line->domain_count || list[line->starts[end]].keys[0] != list[line->starts[first]].keys[0]) {
            shape->divide(shape, vertices, line->starts + first, end - first);
            first = end;
        }
    for (int i = 0; i < size; i++)
        proposed[vertices[i]] = line->ranks[i];
    free(list);
    free(scopes);
    free(vertices);
    return error;
}

static int level_cut(struct shape *shape, const struct lineup *line, const int *holders, int64_t *weight)
{
    int *domains = ints_new(shape->size);

    for (int vertex = 0; vertex < shape->size; vertex++)
        domains[vertex] = line->domains[holders[vertex]];

    int error = shape->cut(shape, domains, weight);

    free(domains);
    return error;
}

static int level_improve(struct shape *shape, const struct lineup *line, int *holders, int *proposed)
{
    int64_t before, after;

    if (!line->divides || line->largest == 1)
        return OK;
    TRY(level_cut(shape, line, holders, &before));
    TRY(level_divide(shape, line, holders, proposed));
    TRY(level_cut(shape, line, proposed, &after));
    if (after < before)
        memcpy(holders, proposed, shape->size * sizeof *holders);
    return OK;
}

static int shape_reorder(struct shape *shape, const struct site *sites, int *holders)
{
    int size = shape->size, *proposed = ints_new(size), error = OK;
    int *levels[] = {ints_new(size), domains_find(size, sites, false), domains_find(size, sites, true)};

    for (size_t level = 1; !error && level < COUNT_OF(levels); level++) {
        struct lineup line = lineup_make(size, levels[level - 1], levels[level]);

        error = level_improve(shape, &line, holders, proposed);
        free(line.ranks);
        free(line.starts);
    }
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        free(levels[level]);
    free(proposed);
    return error;
}

struct grid_shape {
    struct shape shape;
    const struct grid *grid;
    int *sides; /* by vertex: LOW or HIGH in the bisection in hand, else 0 */
    int *spare; /* as many numbers as vertices */
};

enum { LOW = 1, HIGH };

/* The edges that lead up from the vertex to one with another label. Those labelled `ignored` do not count. */
static int vertex_cut(const struct grid *grid, int vertex, const int *labels, int ignored)
{
    int cut = 0;

    for (int dimension = 0; dimension < grid->dimensions; dimension++) {
        int next = grid_shift(grid, vertex, dimension, 1);

        cut += next != NO_NEIGHBOR && labels[next] != ignored && labels[next] != labels[vertex];
    }
    return cut;
}

static int grid_cut(struct shape *shape, const int *domains, int64_t *weight)
{
    *weight = 0;
    for (int vertex = 0; vertex < shape->size; vertex++)
        *weight += vertex_cut(CONTAINER_OF(shape, struct grid_shape, shape)->grid, vertex, domains, -1);
    return OK;
}

/* Marks as LOW the `low` vertices that come first along a dimension, and the rest as HIGH. Gives the edges cut. */
static int64_t sides_mark(struct grid_shape *self, const int *vertices, int count, int low, int dimension)
{
    int *layers = self->spare, layer = grid_coordinate(self->grid, *vertices, dimension), last = layer;
    int64_t cut = 0;

    for (int i = 0; i < count; i++) {
        int coordinate = self->sides[vertices[i]] = grid_coordinate(self->grid, vertices[i], dimension);

        layer = MIN(layer, coordinate);
        last = MAX(last, coordinate);
    }
    memset(layers + layer, 0, (last - layer + 1) * sizeof *layers);
    for (int i = 0; i < count; i++)
        layers[self->sides[vertices[i]]]++;
    while (low > layers[layer])
        low -= layers[layer++];
    for (int i = 0; i < count; i++) {
        int *side = &self->sides[vertices[i]];

        *side = *side < layer || (*side == layer && low-- > 0) ? LOW : HIGH;
    }
    for (int i = 0; i < count; i++)
        cut += vertex_cut(self->grid, vertices[i], self->sides, 0);
    return cut;
}

static void grid_divide(struct shape *shape, int *all, const int *starts, int domain_count)
{
    if (domain_count == 1)
        return;

    /* Nine domains part into three and six, and not four and five, so that the pieces can be boxes. */
    struct grid_shape *self = CONTAINER_OF(shape, struct grid_shape, shape);
    int prime = largest_prime_factor(domain_count), middle = domain_count / prime * (prime / 2), best = 0;
    int *vertices = all + starts[0], count = starts[domain_count] - starts[0], low = starts[middle] - starts[0];
    int64_t least = INT64_MAX;

    for (int dimension = 0; dimension < self->grid->dimensions; dimension++) {
        int64_t cut = sides_mark(self, vertices, count, low, dimension);

        best = cut < least ? dimension : best;
        least = MIN(cut, least);
    }
    sides_mark(self, vertices, count, low, best);
    for (int i = 0, lows = 0, highs = low; i < count; i++) {
        self->spare[self->sides[vertices[i]] == LOW ? lows++ : highs++] = vertices[i];
        self->sides[vertices[i]] = 0;
    }
    memcpy(vertices, self->spare, count * sizeof *vertices);
    grid_divide(shape, all, starts, middle);
    grid_divide(shape, all, starts + middle, domain_count - middle);
}

void reorder_grid(const struct grid *grid, const struct site *sites, int *holders)
{
    int size = grid_size(grid);
    struct grid_shape self = {{size, grid_cut, NULL, grid_divide}, grid, ints_new(size), ints_new(size)};

    shape_reorder(&self.shape, sites, holders);
    free(self.sides);
    free(self.spare);
}

struct graph_shape {
    struct shape shape;
    struct survey *survey;
    struct clusters clusters;
    int *positions; /* by vertex, in its cluster. Each cluster that went into that one is a range of them. */
};

bool clusters_may_join(const struct clusters *clusters, struct edge edge, struct edge *between)
{
    int own = clusters->of[edge.owner], other = clusters->of[edge.peer];

    *between = (struct edge){.owner = own, .peer = other, .weight = edge.weight};
    return edge.weight && own != other && clusters->scopes[own] == clusters->scopes[other] &&
           clusters->sizes[own] + clusters->sizes[other] <= clusters->limit;
}

/* A tie goes to the nearest number, and then upward, which pairs up a regular graph without gaps. */
struct wish wish_choose(struct edges border)
{
    struct wish best = {0};
    int64_t weight = 0;

    for (int i = 0; i < border.count; i++) {
        struct edge edge = border.items[i];

        weight += edge.weight;
        if (i + 1 < border.count && border.items[i + 1].peer == edge.peer)
            continue;
        if (weight > best.weight ||
            (weight == best.weight && abs(edge.peer - edge.owner) <= abs((int)best.partner - edge.owner)))
            best = (struct wish){weight, edge.peer};
        weight = 0;
    }
    return best;
}

int64_t edges_cut(struct edges edges, const int *domains)
{
    int64_t cut = 0;

    for (int i = 0; i < edges.count; i++)
        if (!edges.items[i].inward && domains[edges.items[i].owner] != domains[edges.items[i].peer])
            cut += edges.items[i].weight;
    return cut;
}

/* Grants wishes from the heaviest down, one for each cluster. A cluster that wishes for twice the weight on offer waits
 * for the next round. False if none was granted. */
static bool clusters_join(struct graph_shape *self, const struct wish *wishes)
{
    int size = self->shape.size, count = 0, *of = self->clusters.of, *sizes = self->clusters.sizes;
    struct keyed *list = memory_resize(NULL, size, sizeof *list);
    struct {
        bool joined;
        int into, offset;
    } *fates = memory_zeroed(size, sizeof *fates);
    bool granted = false;

    for (int cluster = 0; cluster < size; cluster++)
        if (wishes[cluster].weight)
            list[count++] = (struct keyed){{-wishes[cluster].weight}, cluster};
    keyed_sort(list, count, NULL);
    for (int i = 0; i < count; i++) {
        struct wish wish = wishes[list[i].item];
        int low = MIN(list[i].item, (int)wish.partner), high = MAX(list[i].item, (int)wish.partner);

        if (fates[low].joined || fates[high].joined || wishes[wish.partner].weight >= 2 * wish.weight)
            continue;
        granted = fates[low].joined = fates[high].joined = true;
        fates[high].into = low;
        fates[high].offset = sizes[low];
        sizes[low] += sizes[high];
    }
    for (int vertex = 0; vertex < size; vertex++)
        if (fates[of[vertex]].offset) {
            self->positions[vertex] += fates[of[vertex]].offset;
            of[vertex] = fates[of[vertex]].into;
        }
    free(fates);
    free(list);
    return granted;
}

/* A round at best doubles the clusters, but a star gains only one vertex, so the rounds are limited. */
enum { ROUNDS_PER_DOUBLING = 4 };

static int graph_prepare(struct shape *shape, const int *scopes, int limit)
{
    struct graph_shape *self = CONTAINER_OF(shape, struct graph_shape, shape);
    struct wish *wishes = memory_zeroed(shape->size, sizeof *wishes);
    int rounds = ROUNDS_PER_DOUBLING * (32 - __builtin_clz(limit)), error;

    self->clusters.scopes = scopes;
    self->clusters.limit = limit;
    for (int vertex = 0; vertex < shape->size; vertex++) {
        self->clusters.of[vertex] = vertex;
        self->clusters.sizes[vertex] = 1;
        self->positions[vertex] = 0;
    }
    do
        error = self->survey->wishes(self->survey, &self->clusters, wishes);
    while (!error && clusters_join(self, wishes) && --rounds);
    free(wishes);
    return error;
}

/* A domain takes the largest clusters while they fit, and is then filled from the smallest. */
static void graph_divide(struct shape *shape, int *all, const int *starts, int domain_count)
{
    struct graph_shape *self = CONTAINER_OF(shape, struct graph_shape, shape);
    const int *of = self->clusters.of, *sizes = self->clusters.sizes;
    int at = starts[0], front = 0, back = starts[domain_count] - at;
    struct keyed *list = memory_resize(NULL, back, sizeof *list);

    for (int i = 0; i < back; i++) {
        int vertex = all[at + i];

        list[i] = (struct keyed){{-sizes[of[vertex]], of[vertex], self->positions[vertex]}, vertex};
    }
    keyed_sort(list, back, NULL);
    for (int domain = 0; domain < domain_count; domain++)
        for (; at < starts[domain + 1]; at++) {
            int next = list[front].item, position = self->positions[next];
            bool fits = position || at == starts[domain] || sizes[of[next]] <= starts[domain + 1] - at;

            all[at] = list[fits ? front++ : --back].item;
        }
    free(list);
}

static int graph_cut(struct shape *shape, const int *domains, int64_t *weight)
{
    struct survey *survey = CONTAINER_OF(shape, struct graph_shape, shape)->survey;

    return survey->cut(survey, domains, weight);
}

int reorder_graph(struct survey *survey, int size, const struct site *sites, int *holders)
{
    struct graph_shape self = {.shape = {size, graph_cut, graph_prepare, graph_divide},
                               .survey = survey,
                               .clusters = {.of = ints_new(size), .sizes = ints_new(size)},
                               .positions = ints_new(size)};
    int error = shape_reorder(&self.shape, sites, holders);

    free(self.clusters.of);
    free(self.clusters.sizes);
    free(self.positions);
    return error;
}
