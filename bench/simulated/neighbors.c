/*
 * Drives the real planner, in one process, for machines larger than any at hand. No message is sent.
 *
 *     neighbors_simulated [SIDE ...]
 *
 * A job has SIDE^3 ranks, for 16 and 32 unless given. A node holds 64 of them in 2 packages, each of 2 NUMA domains,
 * each of 2 caches. The stencil has 27 points on a periodic grid, with a cube of it on each node. The random graph has
 * 20 edges out of each rank. The times are this machine's, for a rank's computing alone.
 */
#include "../../tests/random.h"
#include "base/clock.h"
#include "base/memory.h"
#include "coll/neighbor/planner.h"

#include <inttypes.h>
#include <stdio.h>

enum { NODE_SIDE = 4, NODE_RANKS = 64, STENCIL_EDGES = 26, RANDOM_EDGES = 20, EDGE_BYTES = 256 };

struct job {
    int side, size;
    int *node_of;
    struct edge *edges; /* as each rank lists them, rank after rank */
    int *starts;
};

struct traffic {
    int64_t messages[BOUNDARIES], bytes[BOUNDARIES];
    int64_t most_messages, most_leaving, most_bytes; /* that one rank sends */
};

/* Nanoseconds, which other work on this machine does not add to. */
static int64_t processor_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * SECOND + now.tv_nsec;
}

static int stencil_neighbor(const struct job *job, int rank, int edge)
{
    int direction = edge + (edge >= STENCIL_EDGES / 2), nodes = job->side / NODE_SIDE;
    int node = rank / NODE_RANKS, local = rank % NODE_RANKS, found = 0;

    for (int d = 0, node_stride = NODE_RANKS, local_stride = 1; d < 3; d++) {
        int at = (node % nodes * NODE_SIDE + local % NODE_SIDE + direction % 3 - 1 + job->side) % job->side;

        found += at / NODE_SIDE * node_stride + at % NODE_SIDE * local_stride;
        node /= nodes, local /= NODE_SIDE, direction /= 3;
        node_stride *= nodes, local_stride *= NODE_SIDE;
    }
    return found;
}

static int random_neighbor(const struct job *job, int rank, int edge)
{
    uint64_t state = (uint64_t)rank << 32 | (uint64_t)edge;

    return (rank + 1 + random_below(&state, job->size - 1)) % job->size;
}

static struct job job_make(int side, int degree, int (*neighbor)(const struct job *job, int rank, int edge))
{
    struct job job = {.side = side, .size = side * side * side};

    job.node_of = memory_zeroed((size_t)job.size, sizeof(int));
    job.starts = memory_zeroed((size_t)job.size + 1, sizeof(int));
    job.edges = memory_zeroed(2 * (size_t)job.size * (size_t)degree, sizeof *job.edges);
    for (int i = 0; i < job.size * degree; i++) {
        job.starts[i / degree]++;
        job.starts[neighbor(&job, i / degree, i % degree)]++;
    }
    for (int rank = 0; rank < job.size; rank++) {
        job.node_of[rank] = rank / NODE_RANKS;
        job.starts[rank + 1] += job.starts[rank];
    }
    for (int i = 0; i < job.size * degree; i++) {
        struct edge edge = {i / degree, neighbor(&job, i / degree, i % degree), i, .bytes = EDGE_BYTES};

        job.edges[--job.starts[edge.source]] = edge;
        edge.incoming = true;
        job.edges[--job.starts[edge.destination]] = edge;
    }
    for (int rank = 0; rank < job.size; rank++)
        edges_number(job.edges + job.starts[rank], job.starts[rank + 1] - job.starts[rank]);
    return job;
}

static void traffic_add(struct traffic *rank, enum boundary level, int64_t bytes)
{
    rank->messages[level]++;
    rank->bytes[level] += bytes;
    rank->most_messages++;
    rank->most_leaving += level == ACROSS_NODE;
    rank->most_bytes += bytes;
}

static void traffic_merge(struct traffic *all, const struct traffic *rank)
{
    for (int level = 0; level < BOUNDARIES; level++) {
        all->messages[level] += rank->messages[level];
        all->bytes[level] += rank->bytes[level];
    }
    all->most_messages = MAX(all->most_messages, rank->most_messages);
    all->most_leaving = MAX(all->most_leaving, rank->most_leaving);
    all->most_bytes = MAX(all->most_bytes, rank->most_bytes);
}

static void traffic_print(const char *name, const struct traffic *traffic, int64_t estimate)
{
    printf("  %-8s", name);
    for (int level = 0; level < BOUNDARIES; level++)
        printf(" %7" PRId64 "/%-5.1f", traffic->messages[level], (double)traffic->bytes[level] / (1 << 20));
    printf("  %3" PRId64 " (%2" PRId64 ") %5.1f KiB  %5.1f us\n", traffic->most_messages, traffic->most_leaving,
           (double)traffic->most_bytes / 1024, (double)estimate / MICROSECOND);
}

struct totals {
    struct estimates estimates;
    struct traffic direct, planned;
    int64_t nanoseconds, most_memory;
};

static void rank_estimate(struct totals *totals, const struct site *site, const struct edge *edges, int count, int rank)
{
    int64_t began = processor_time();
    struct estimates own = estimates_make(site, edges, count, rank);

    totals->nanoseconds += processor_time() - began;
    estimates_merge(&totals->estimates, &own);
}

static void rank_plan(struct totals *totals, const struct site *site, const struct edge *edges, int count, int rank)
{
    int64_t began = processor_time();
    struct plan plan = plan_make(site, edges, count, rank, estimates_choose(&totals->estimates));
    size_t memory =
        (size_t)count * sizeof *edges + (size_t)plan.hop_count * (sizeof *plan.hops + sizeof *plan.passages);
    struct traffic direct = {0}, planned = {0};

    totals->nanoseconds += processor_time() - began;
    totals->most_memory = MAX(totals->most_memory, (int64_t)memory);
    for (int i = 0; i < count; i++)
        if (!edges[i].incoming && edges[i].source == rank)
            traffic_add(&direct, edges[i].level, edges[i].bytes);
    for (int i = 0; i < plan.passage_count; i++)
        if (plan.passages[i].sending)
            traffic_add(&planned, site_boundary(site, rank, plan.passages[i].peer), plan.passages[i].bytes);
    traffic_merge(&totals->direct, &direct);
    traffic_merge(&totals->planned, &planned);
    plan_free(&plan);
}

/* As in a real job, all ranks estimate before any plans. */
static void simulate(const char *name, struct job job)
{
    static const char *const reach_names[REACHES] = {"nothing", "between nodes", "between nodes and inside them"};
    struct place places[NODE_RANKS];
    int locals[NODE_RANKS];
    struct site site = {job.size, false, job.node_of, job.size / NODE_RANKS, NODE_RANKS, locals, places};
    struct totals totals = {0};

    for (int pass = 0; pass < 2; pass++) {
        for (int first = 0; first < job.size; first += NODE_RANKS) {
            struct edge *edges = job.edges + job.starts[first];
            int count = job.starts[first + NODE_RANKS] - job.starts[first];

            for (int i = 0; i < NODE_RANKS; i++) {
                locals[i] = first + i;
                places[i] = (struct place){i / 32, i / 16, i / 8, i};
            }
            if (!pass) {
                int64_t began = processor_time();

                /* Each rank of the node would do this, with the same result. */
                edges_route(&site, edges, count);
                totals.nanoseconds += NODE_RANKS * (processor_time() - began);
            }
            for (int i = 0; i < NODE_RANKS; i++)
                (pass ? rank_plan : rank_estimate)(&totals, &site, edges, count, first + i);
        }
    }

    enum reach reach = estimates_choose(&totals.estimates);

    printf("\nSimulated: %s, %d ranks on %d nodes, %d bytes an edge. The plan forwards %s.\n", name, job.size,
           site.node_count, EDGE_BYTES, reach_names[reach]);
    printf("  %-8s %13s %13s %13s %13s %13s  %-18s  %s\n", "across", "nodes", "packages", "NUMA domains", "caches",
           "nothing", "busiest rank", "estimate");
    traffic_print("direct", &totals.direct, totals.estimates.direct);
    traffic_print("planned", &totals.planned, estimates_time(&totals.estimates, reach));
    printf("  planning takes a rank %.0f us on average, and at most %" PRId64 " KiB for edges and plan\n",
           (double)totals.nanoseconds / job.size / MICROSECOND, totals.most_memory / 1024);
    free(job.node_of);
    free(job.starts);
    free(job.edges);
}

int main(int argc, char **argv)
{
    puts(
        "Each level shows messages/MiB in all. The busiest rank shows messages sent (to other nodes) and their bytes.");
    for (int i = 1; i < (argc > 1 ? argc : 3); i++) {
        long side = argc > 1 ? strtol(argv[i], NULL, 10) : 16L * i;

        if (side < NODE_SIDE || side > 64 || side % NODE_SIDE) {
            fprintf(stderr, "usage: neighbors_simulated [SIDE ...], each a multiple of 4 up to 64\n");
            return 2;
        }
        simulate("stencil", job_make((int)side, STENCIL_EDGES, stencil_neighbor));
        simulate("random graph", job_make((int)side, RANDOM_EDGES, random_neighbor));
    }
    return 0;
}
