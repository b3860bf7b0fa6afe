/*
 * Neighborhood collectives must leave the same bytes as plain sends, on random topologies, placements, lengths and
 * datatypes, with several calls in flight and the ranks out of step. tests/commands/test_neighbors.py adds nodes.
 *
 * run: 1
 * run: 2
 * run: 6
 * run: 6 GODWIT_NEIGHBOR=direct
 * run: 4 GODWIT_EAGER_LIMIT=0
 * run: 4 GODWIT_PROGRESS=manual
 * abis: all
 */
#include "../random.h"
#include "check.h"

#include <unistd.h>

enum { MOST_EDGES = 256, IN_FLIGHT = 4, STARTS = 3, LAYOUTS = 4, UNIT_ROOM = 16 };
enum kind { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, KINDS };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

/* All ranks draw alike from the first, and each for itself from the second. */
static uint64_t shared, own;

/* Ways to lay out a unit of two ints, each in at most UNIT_ROOM bytes. */
static MPI_Datatype layouts[LAYOUTS];

struct ends {
    int count, ranks[MOST_EDGES];
    int names[MOST_EDGES]; /* both ends know an edge by its two ranks and this */
};

struct topology {
    MPI_Comm comm;
    int rank;
    struct ends in, out;
};

struct side {
    char *bytes;
    size_t length;
    int counts[MOST_EDGES], displacements[MOST_EDGES];
    MPI_Count large_counts[MOST_EDGES];
    MPI_Aint large_displacements[MOST_EDGES], offsets[MOST_EDGES];
    MPI_Datatype types[MOST_EDGES];
};

struct call {
    enum kind kind;
    enum form form;
    uint64_t seed;
    struct side send, recv;
    char *wanted;
    MPI_Request request;
};

static void layouts_make(void)
{
    MPI_Datatype spaced;

    MPI_Type_contiguous(2, MPI_INT, &layouts[0]);
    MPI_Type_create_indexed_block(2, 1, (int[]){1, 0}, MPI_INT, &layouts[1]);
    MPI_Type_vector(2, 1, 2, MPI_INT, &layouts[2]);
    MPI_Type_create_indexed_block(1, 2, (int[]){1}, MPI_INT, &spaced);
    MPI_Type_create_resized(spaced, 0, UNIT_ROOM, &layouts[3]);
    MPI_Type_free(&spaced);
    for (int i = 0; i < LAYOUTS; i++)
        MPI_Type_commit(&layouts[i]);
}

static void grid_make(struct topology *topology, MPI_Comm from, int ranks)
{
    int dimensions = 1 + random_below(&shared, 4), dims[4] = {0}, periods[4];

    for (int d = 0; d < dimensions; d++)
        periods[d] = random_below(&shared, 3) > 0;
    MPI_Dims_create(ranks, dimensions, dims);
    MPI_Cart_create(from, dimensions, dims, periods, random_below(&shared, 2), &topology->comm);
    topology->out.count = 2 * dimensions;
    for (int e = 0; e < 2 * dimensions; e += 2)
        MPI_Cart_shift(topology->comm, e / 2, 1, &topology->out.ranks[e], &topology->out.ranks[e + 1]);
    topology->in = topology->out;
    for (int e = 0; e < 2 * dimensions; e++) {
        topology->out.names[e] = e;
        topology->in.names[e] = e ^ 1;
    }
}

static void ends_add(struct ends *ends, int peer)
{
    int earlier = 0;

    CHECK(ends->count < MOST_EDGES);
    for (int i = 0; i < ends->count; i++)
        earlier += ends->ranks[i] == peer;
    ends->names[ends->count] = earlier;
    ends->ranks[ends->count++] = peer;
}

/* Edges repeat, loop and go one way, and some ranks have none. */
static void distributed_graph_make(struct topology *topology, MPI_Comm from, int me, int ranks)
{
    int edges = random_below(&shared, 24 * ranks), alone = random_below(&shared, 2 * ranks);

    for (int i = 0; i < edges; i++) {
        int source = random_below(&shared, ranks), destination = random_below(&shared, ranks);

        if (source == alone || destination == alone)
            continue;
        if (source == me)
            ends_add(&topology->out, destination);
        if (destination == me)
            ends_add(&topology->in, source);
    }
    MPI_Dist_graph_create_adjacent(from, topology->in.count, topology->in.ranks, MPI_UNWEIGHTED, topology->out.count,
                                   topology->out.ranks, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &topology->comm);
}

static void graph_make(struct topology *topology, MPI_Comm from, int me, int ranks)
{
    int *index = calloc((size_t)ranks, sizeof(int)), *edges = calloc(2 * (size_t)ranks * (size_t)ranks, sizeof(int));
    uint64_t seed = random_next(&shared);
    int count = 0;

    CHECK(index && edges);
    for (int a = 0; a < ranks; index[a++] = count) {
        for (int b = ranks - 1; b >= 0; b--) {
            uint64_t pair = seed + (uint64_t)(a < b ? a * ranks + b : b * ranks + a);

            for (int repeats = random_below(&pair, 3); repeats; repeats--) {
                edges[count++] = b;
                if (a == me)
                    ends_add(&topology->out, b);
            }
        }
    }
    topology->in = topology->out;
    MPI_Graph_create(from, ranks, index, edges, 0, &topology->comm);
    free(index);
    free(edges);
}

/* Shuffling the ranks scatters the neighbors over the nodes. */
static void topology_make(struct topology *topology)
{
    int kind = random_below(&shared, 5), me;
    MPI_Comm shuffled;

    memset(topology, 0, sizeof *topology);
    MPI_Comm_split(WORLD, 0, random_below(&shared, 2) ? random_below(&own, 1000) : 0, &shuffled);
    MPI_Comm_rank(shuffled, &me);
    if (kind == 0)
        grid_make(topology, shuffled, size);
    else if (kind == 1)
        graph_make(topology, shuffled, me, size);
    else
        distributed_graph_make(topology, shuffled, me, size);
    MPI_Comm_rank(topology->comm, &topology->rank);
    MPI_Comm_free(&shuffled);
}

/* Mostly short; also empty, about as long as a short edge can be, and longer than an eager message. */
static int edge_units(const struct call *call, int source, int destination, int name)
{
    uint64_t state = call->seed;

    if (call->kind != ALLGATHER && call->kind != ALLTOALL)
        state += (uint64_t)source << 40;
    if (call->kind >= ALLTOALLV)
        state += (uint64_t)destination << 20 | (uint64_t)name;
    switch (random_below(&state, 24)) {
    case 0 ... 1:
        return 0;
    case 2 ... 3:
        return 510 + random_below(&state, 5);
    case 4:
        return 2000 + random_below(&state, 3000);
    default:
        return 1 + random_below(&state, 40);
    }
}

static void side_make(struct side *side, const struct call *call, const struct topology *topology, bool sending)
{
    const struct ends *ends = sending ? &topology->out : &topology->in;
    bool one_block = sending && call->kind <= ALLGATHERV, equal = call->kind == ALLGATHER || call->kind == ALLTOALL;
    bool backwards = !equal && random_below(&own, 2);
    int blocks = one_block || !ends->count ? 1 : ends->count, layout = random_below(&own, LAYOUTS);
    MPI_Aint offset = 0, lb, extent;

    for (int i = 0; i < blocks; i++) {
        int e = backwards ? blocks - 1 - i : i, peer = ends->ranks[e];

        side->types[e] = layouts[call->kind == ALLTOALLW ? random_below(&own, LAYOUTS) : layout];
        MPI_Type_get_extent(side->types[e], &lb, &extent);
        side->large_counts[e] = side->counts[e] =
            edge_units(call, sending ? topology->rank : peer, sending ? peer : topology->rank, ends->names[e]);
        offset += equal || one_block ? 0 : extent * (random_below(&own, 3) == 0);
        side->offsets[e] = offset;
        side->large_displacements[e] = side->displacements[e] = (int)(offset / extent);
        offset += extent * side->counts[e];
    }
    side->length = (size_t)offset + 1;
    side->bytes = malloc(side->length);
    CHECK(side->bytes);
}

#define ISSUE(blocking, nonblocking, suffix, ...) \
    (call->form == BLOCKING      ? blocking##suffix(__VA_ARGS__, comm) \
     : call->form == NONBLOCKING ? nonblocking##suffix(__VA_ARGS__, comm, &call->request) \
                                 : blocking##_init##suffix(__VA_ARGS__, comm, MPI_INFO_NULL, &call->request))
#define ISSUE_ANY(suffix, counts, displacements) \
    switch (call->kind) { \
    case ALLGATHER: \
        return ISSUE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, suffix, s->bytes, *s->counts, *s->types, \
                     r->bytes, *r->counts, *r->types); \
    case ALLGATHERV: \
        return ISSUE(MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, suffix, s->bytes, *s->counts, *s->types, \
                     r->bytes, r->counts, r->displacements, *r->types); \
    case ALLTOALL: \
        return ISSUE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, suffix, s->bytes, *s->counts, *s->types, r->bytes, \
                     *r->counts, *r->types); \
    case ALLTOALLV: \
        return ISSUE(MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, suffix, s->bytes, s->counts, s->displacements, \
                     *s->types, r->bytes, r->counts, r->displacements, *r->types); \
    default: \
        return ISSUE(MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, suffix, s->bytes, s->counts, s->offsets, \
                     s->types, r->bytes, r->counts, r->offsets, r->types); \
    }

static int call_issue(struct call *call, MPI_Comm comm)
{
    const struct side *s = &call->send, *r = &call->recv;

    if (random_below(&own, 2))
        ISSUE_ANY(_c, large_counts, large_displacements)
    ISSUE_ANY(, counts, displacements)
}

/* Fills the buffers anew, and finds by plain sends what the call must leave. */
static void call_prepare(struct call *call, const struct topology *topology)
{
    const struct side *s = &call->send, *r = &call->recv;
    MPI_Request requests[2 * MOST_EDGES];
    MPI_Status statuses[2 * MOST_EDGES];
    int count = 0;

    for (size_t i = 0; i < s->length; i++)
        s->bytes[i] = (char)random_next(&own);
    memset(r->bytes, 0x5a, r->length);
    memset(call->wanted, 0x5a, r->length);
    for (int e = 0; e < topology->in.count; e++)
        MPI_Irecv(call->wanted + r->offsets[e], r->counts[e], r->types[e], topology->in.ranks[e], topology->in.names[e],
                  topology->comm, &requests[count++]);
    for (int e = 0; e < topology->out.count; e++) {
        int block = call->kind <= ALLGATHERV ? 0 : e;

        MPI_Isend(s->bytes + s->offsets[block], s->counts[block], s->types[block], topology->out.ranks[e],
                  topology->out.names[e], topology->comm, &requests[count++]);
    }
    MPI_Waitall(count, requests, statuses);
}

static void lag(void)
{
    if (random_below(&own, 4 * size) == 0)
        usleep((unsigned)random_below(&own, 1000));
}

static void calls_run(struct call *calls, const struct topology *topology)
{
    int first = random_below(&own, IN_FLIGHT);

    for (int i = 0; i < IN_FLIGHT; i++)
        call_prepare(&calls[i], topology);
    for (int i = 0; i < IN_FLIGHT; i++) {
        lag();
        if (calls[i].form != PERSISTENT)
            call_issue(&calls[i], topology->comm);
    }
    /* Persistent calls may start in any order. */
    for (int i = 0; i < IN_FLIGHT; i++) {
        lag();
        if (calls[(first + i) % IN_FLIGHT].form == PERSISTENT)
            MPI_Start(&calls[(first + i) % IN_FLIGHT].request);
    }
    for (int i = IN_FLIGHT - 1; i >= 0; i--) {
        struct call *call = &calls[(first + i) % IN_FLIGHT];

        MPI_Wait(&call->request, MPI_STATUS_IGNORE);
        CHECK(memcmp(call->recv.bytes, call->wanted, call->recv.length) == 0);
    }
}

static void test_random_calls(void)
{
    static struct topology topology;
    static struct call calls[IN_FLIGHT];

    topology_make(&topology);
    for (struct call *call = calls; call < calls + IN_FLIGHT; call++) {
        call->kind = (enum kind)random_below(&shared, KINDS);
        call->form = random_below(&shared, 2) ? PERSISTENT : (enum form)random_below(&shared, PERSISTENT);
        call->seed = random_next(&shared);
        call->request = MPI_REQUEST_NULL;
        side_make(&call->send, call, &topology, true);
        side_make(&call->recv, call, &topology, false);
        call->wanted = malloc(call->recv.length);
        CHECK(call->wanted);
        if (call->form == PERSISTENT)
            call_issue(call, topology.comm);
    }
    for (int start = 0; start < STARTS; start++)
        calls_run(calls, &topology);
    MPI_Comm_free(&topology.comm);
    for (struct call *call = calls; call < calls + IN_FLIGHT; call++) {
        if (call->form == PERSISTENT)
            MPI_Request_free(&call->request);
        free(call->send.bytes);
        free(call->recv.bytes);
        free(call->wanted);
    }
}

/* Each rank sends only to those above it, so nothing holds the low ones back. */
static void test_senders_run_ahead(void)
{
    int *ranks = calloc(3 * (size_t)size, sizeof(int)), *out = ranks + size, *in = out + size;
    MPI_Request request;
    MPI_Comm comm;

    CHECK(ranks);
    for (int i = 0; i < size; i++)
        ranks[i] = i;
    MPI_Dist_graph_create_adjacent(WORLD, rank, ranks, MPI_UNWEIGHTED, size - 1 - rank, ranks + rank + 1,
                                   MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    MPI_Neighbor_alltoall_init(out, 1, MPI_INT, in, 1, MPI_INT, comm, MPI_INFO_NULL, &request);
    for (int start = 0; start < 100; start++) {
        for (int peer = rank + 1; peer < size; peer++)
            out[peer - rank - 1] = (start * size + rank) * size + peer;
        lag();
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int peer = 0; peer < rank; peer++)
            CHECK_EQUAL(in[peer], (start * size + peer) * size + rank);
    }
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
    free(ranks);
}

static void test_arguments(void)
{
    int out[4] = {1, 2, 3, 4}, in[4] = {0};
    MPI_Request request;
    MPI_Comm comm;

    errors_return(true);
    CHECK_CLASS(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
    MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &comm);
    CHECK_CLASS(MPI_Neighbor_alltoallw(NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, comm), MPI_SUCCESS);
    MPI_Comm_free(&comm);

    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &comm);
    CHECK_CLASS(MPI_Neighbor_alltoall(MPI_IN_PLACE, 1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Neighbor_allgather(out, -1, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Neighbor_allgatherv(out, 1, MPI_INT, in, NULL, NULL, MPI_INT, comm), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Neighbor_alltoall(out, 2, MPI_INT, in, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);

    /* Both blocks from one peer share a message, which must not be spread over room that is too large. */
    CHECK_CLASS(MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 2, MPI_INT, comm), size == 2 ? MPI_ERR_NOT_SAME : 0);

    /* A plan notices lengths that differ, and then behaves as plain sends do. */
    memset(in, 0, sizeof in);
    CHECK_CLASS(MPI_Neighbor_alltoall_init(out, 1, MPI_INT, in, 2, MPI_INT, comm, MPI_INFO_NULL, &request), 0);
    MPI_Start(&request);
    CHECK_CLASS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_SUCCESS);
    CHECK(memcmp(in, (int[]){2, 0, 1, 0}, sizeof in) == 0);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
    errors_return(false);
}

int main(int argc, char **argv)
{
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 40;

    test_open(MPI_THREAD_SINGLE);
    shared = random_seed(5);
    own = shared + ((uint64_t)rank + 1) * 0x1234567;
    layouts_make();
    test_arguments();
    test_senders_run_ahead();
    while (rounds-- > 0)
        test_random_calls();
    for (int i = 0; i < LAYOUTS; i++)
        MPI_Type_free(&layouts[i]);
    MPI_Finalize();
    return 0;
}
