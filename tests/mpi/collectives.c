/* Every collective against the naive model: in all three forms, classic and large-count, on intra- and
 * intercommunicators, repeated with fresh data, and many at once. The later runs force each algorithm.
 * abis: all
 * run: 1
 * run: 2
 * run: 3
 * run: 8
 * run: 5 GODWIT_ALGORITHMS=barrier:dissemination,bcast:binomial,gather:binomial,scatter:binomial,allgather:bruck
 * run: 5 GODWIT_ALGORITHMS=alltoall:bruck,reduce:binomial,allreduce:doubling,scan:doubling,exscan:doubling
 * run: 5 GODWIT_ALGORITHMS=barrier:rooted,bcast:chain,allgather:ring,alltoall:pairwise,allreduce:ring,scan:chain
 * run: 6 GODWIT_ALGORITHMS=bcast:binary,reduce:halving,allreduce:halving,reduce_scatter:rooted,exscan:chain
 * run: 4 GODWIT_ALGORITHMS=barrier:flat,allgather:flat,alltoall:flat,allreduce:flat,scan:flat,exscan:flat
 * run: 4 GODWIT_ALGORITHMS=bcast:linear,gather:linear,scatter:linear,reduce:linear,allreduce:rooted
 * run: 3 GODWIT_ALGORITHMS=reduce_scatter:pairwise
 * run: 5 GODWIT_ALGORITHMS=reduce:slices,allreduce:slices,reduce_scatter:slices GODWIT_THRESHOLDS=publish_bytes:1
 * run: 7 GODWIT_ALGORITHMS=alltoall:nodes,gather:parcels,scatter:parcels GODWIT_THRESHOLDS=tiny_bytes:16
 * run: 5 GODWIT_ALGORITHMS=reduce:published,allgather:published,alltoall:lanes GODWIT_THRESHOLDS=publish_bytes:1
 * run: 8 TEST_MACHINE=1 GODWIT_THRESHOLDS=fan:2,publish_bytes:1,long_bytes:64
 * run: 7 TEST_MACHINE=1 GODWIT_THRESHOLDS=fan:2,few_ranks:2,publish_bytes:1,long_bytes:64
 */
#include "../collective_model.h"
#include "check.h"

enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };
enum { MOST_RANKS = 32 };

/* One side's arguments. Those that are not significant are invalid, so that any look at them shows. */
struct arguments {
    void *buf;
    int count;
    MPI_Datatype type, types[MOST_RANKS];
    int counts[MOST_RANKS], displacements[MOST_RANKS];
    MPI_Count counts_c[MOST_RANKS];
    MPI_Aint displacements_c[MOST_RANKS];
};

struct trial {
    struct call call;
    struct part part;
    struct arguments send, recv;
    MPI_Comm comm;
    enum form form;
    bool large;
    MPI_Request request;
};

static MPI_Datatype types[LAYOUTS];
static MPI_Op ops[OPERATIONS];
static uint64_t state; /* the same on every rank */

static enum item_layout layout_of(MPI_Datatype type)
{
    enum item_layout layout = PLAIN;

    while (types[layout] != type)
        CHECK(++layout < LAYOUTS);
    return layout;
}

static void user_sum(void *in, void *inout, int *count, MPI_Datatype *type)
{
    items_combine(USER_SUM, layout_of(*type), in, inout, *count);
}

static void user_compose(void *in, void *inout, int *count, MPI_Datatype *type)
{
    items_combine(USER_COMPOSE, layout_of(*type), in, inout, *count);
}

static void objects_create(void)
{
    MPI_Datatype shifted;

    types[PLAIN] = MPI_UINT64_T;
    MPI_Type_contiguous(2, MPI_UINT64_T, &types[PAIRED]);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){-8}, MPI_UINT64_T, &shifted);
    MPI_Type_create_resized(shifted, -16, 16, &types[GAPPED]);
    MPI_Type_free(&shifted);
    MPI_Type_create_resized(MPI_UINT64_T, 0, -8, &types[BACKWARD]);
    for (int layout = PAIRED; layout < LAYOUTS; layout++)
        MPI_Type_commit(&types[layout]);
    ops[BUILTIN_SUM] = MPI_SUM;
    MPI_Op_create(user_sum, 1, &ops[USER_SUM]);
    MPI_Op_create(user_compose, 0, &ops[USER_COMPOSE]);
}

static void arguments_fill(struct arguments *to, const struct call *call, const struct side *side)
{
    *to = (struct arguments){.count = -1, .type = MPI_DATATYPE_NULL, .counts = {-1}, .counts_c = {-1}};
    if (!side->words)
        return;
    to->buf = side->base;
    to->count = (int)side->counts[0];
    to->type = types[side->layout];
    for (int i = 0; i < side->blocks; i++) {
        to->counts_c[i] = to->counts[i] = (int)side->counts[i];
        to->displacements_c[i] = to->displacements[i] = (int)side->displacements[i];
        to->types[i] = types[block_layout(call, side, i)];
    }
}

/* Completes the call that was drawn for it. */
static void trial_open(struct trial *t, MPI_Comm comm, int count)
{
    enum kind kind = t->call.kind;

    t->comm = comm;
    t->call.root = random_below(&state, size);
    t->call.count = count;
    t->request = MPI_REQUEST_NULL;
    part_open(&t->part, &t->call, rank);
    arguments_fill(&t->send, &t->call, &t->part.send);
    arguments_fill(&t->recv, &t->call, &t->part.recv);
    if (t->part.in_place)
        (kind == SCATTER ? &t->recv : &t->send)->buf = MPI_IN_PLACE;
    for (int i = 0; kind == REDUCE_SCATTER && i < t->part.local.size; i++)
        t->recv.counts_c[i] = t->recv.counts[i] =
            (int)call_share(&t->call, &t->part, i) / layouts[t->part.recv.layout].items;
}

#define IN_FORM(Name, name, c, ...) \
    (t->form == BLOCKING      ? MPI_##Name##c(__VA_ARGS__) \
     : t->form == NONBLOCKING ? MPI_I##name##c(__VA_ARGS__, &t->request) \
                              : MPI_##Name##_init##c(__VA_ARGS__, MPI_INFO_NULL, &t->request))
#define ONE(side) (side)->buf, (side)->count, (side)->type
#define MANY(side, c, types) (side)->buf, (side)->counts##c, (side)->displacements##c, (side)->types

/* `c` is empty, or _c for the large-count twins. */
#define ISSUE(c) \
    switch (t->call.kind) { \
    case BCAST: \
        return IN_FORM(Bcast, bcast, c, ONE(recv), root, t->comm); \
    case GATHER: \
        return equal ? IN_FORM(Gather, gather, c, ONE(send), ONE(recv), root, t->comm) \
                     : IN_FORM(Gatherv, gatherv, c, ONE(send), MANY(recv, c, type), root, t->comm); \
    case SCATTER: \
        return equal ? IN_FORM(Scatter, scatter, c, ONE(send), ONE(recv), root, t->comm) \
                     : IN_FORM(Scatterv, scatterv, c, MANY(send, c, type), ONE(recv), root, t->comm); \
    case ALLGATHER: \
        return equal ? IN_FORM(Allgather, allgather, c, ONE(send), ONE(recv), t->comm) \
                     : IN_FORM(Allgatherv, allgatherv, c, ONE(send), MANY(recv, c, type), t->comm); \
    case ALLTOALL: \
        if (t->call.variant == TYPED) \
            return IN_FORM(Alltoallw, alltoallw, c, MANY(send, c, types), MANY(recv, c, types), t->comm); \
        return equal ? IN_FORM(Alltoall, alltoall, c, ONE(send), ONE(recv), t->comm) \
                     : IN_FORM(Alltoallv, alltoallv, c, MANY(send, c, type), MANY(recv, c, type), t->comm); \
    case REDUCE: \
        return IN_FORM(Reduce, reduce, c, send->buf, recv->buf, given->count, given->type, op, root, t->comm); \
    case ALLREDUCE: \
        return IN_FORM(Allreduce, allreduce, c, send->buf, ONE(recv), op, t->comm); \
    case REDUCE_SCATTER: \
        return equal ? IN_FORM(Reduce_scatter_block, reduce_scatter_block, c, send->buf, recv->buf, recv->counts[0], \
                               recv->type, op, t->comm) \
                     : IN_FORM(Reduce_scatter, reduce_scatter, c, send->buf, recv->buf, recv->counts##c, recv->type, \
                               op, t->comm); \
    case SCAN: \
        return IN_FORM(Scan, scan, c, send->buf, ONE(recv), op, t->comm); \
    case EXSCAN: \
        return IN_FORM(Exscan, exscan, c, send->buf, recv->buf, given->count, given->type, op, t->comm); \
    default: \
        return IN_FORM(Barrier, barrier, , t->comm); \
    }

static int trial_issue(struct trial *t)
{
    const struct arguments *send = &t->send, *recv = &t->recv, *given = send->count >= 0 ? send : recv;
    bool equal = t->call.variant == EQUAL;
    MPI_Op op = ops[t->call.operation];
    int root = t->call.root == rank ? MPI_ROOT : MPI_PROC_NULL;

    if (range_holds(t->part.remote, t->call.root))
        root = t->call.root - t->part.remote.first;
    if (t->large) {
        ISSUE(_c)
    }
    ISSUE()
}

static void trial_start(struct trial *t, int generation)
{
    part_fill(&t->part, &t->call, (uint64_t)generation);
    if (t->form != PERSISTENT || generation == 0)
        CHECK_EQUAL(trial_issue(t), MPI_SUCCESS);
    if (t->form == PERSISTENT)
        MPI_Start(&t->request);
}

static void trial_finish(struct trial *t)
{
    MPI_Wait(&t->request, MPI_STATUS_IGNORE);
    if (!part_is_right(&t->part)) {
        call_print(&t->call);
        CHECK(!"the model's result");
    }
}

static void trial_close(struct trial *t)
{
    if (t->form == PERSISTENT)
        MPI_Request_free(&t->request);
    CHECK(t->request == MPI_REQUEST_NULL);
    part_close(&t->part);
}

/* The second generation restarts a persistent call, and reuses a blocking call's schedule. */
static void one_at_a_time(MPI_Comm comm, int split, enum kind kind)
{
    static const int counts[] = {0, 1, 2, 3, 6, 7, 300, 2500};
    int trials = FORMS * 2 * kind_variants(kind) * 2;

    for (int i = 0; i < trials; i++) {
        struct trial t = {.form = (enum form)(i % FORMS), .large = i / FORMS % 2};
        int longest = kind_variants(kind) > 1 ? 12000 : 40000;

        t.call = call_draw(&state, kind, size, split);
        t.call.variant = (enum variant)(i / (FORMS * 2) % kind_variants(kind));
        trial_open(&t, comm, i == 0 ? longest : counts[random_below(&state, COUNT_OF(counts))]);
        for (int generation = 0; generation < 2; generation++) {
            trial_start(&t, generation);
            trial_finish(&t);
        }
        trial_close(&t);
    }
}

/* Blocking calls run among the others, and each rank completes them in an order of its own. */
static void many_at_once(MPI_Comm comm, int split, int kinds)
{
    static struct trial trials[24];

    for (int i = 0; i < COUNT_OF(trials); i++) {
        trials[i].form = (enum form)random_below(&state, FORMS);
        trials[i].call = call_draw(&state, (enum kind)random_below(&state, kinds), size, split);
        trial_open(&trials[i], comm, i % 6 ? 1 + i : 4000);
    }
    for (int generation = 0; generation < 3; generation++) {
        for (int i = 0; i < COUNT_OF(trials); i++)
            trial_start(&trials[i], generation);
        for (int i = 0; i < COUNT_OF(trials); i++)
            trial_finish(&trials[(7 * i + 5 * rank) % COUNT_OF(trials)]);
    }
    for (int i = 0; i < COUNT_OF(trials); i++)
        trial_close(&trials[i]);
}

static void comm_check(MPI_Comm comm, int split)
{
    int kinds = split ? SCAN : KINDS;

    for (int kind = 0; kind < kinds; kind++)
        one_at_a_time(comm, split, (enum kind)kind);
    many_at_once(comm, split, kinds);
}

int main(void)
{
    machine_pretend();
    test_open(MPI_THREAD_SINGLE);
    CHECK(size <= MOST_RANKS);
    state = random_seed((uint64_t)size);
    objects_create();
    comm_check(WORLD, 0);
    if (size > 1) {
        int split = (size + 2) / 3;
        MPI_Comm half, inter;

        MPI_Comm_split(WORLD, rank < split, rank, &half);
        MPI_Intercomm_create(half, 0, WORLD, rank < split ? split : 0, 0, &inter);
        comm_check(inter, split);
        MPI_Comm_free(&inter);
        MPI_Comm_free(&half);
    }
    MPI_Finalize();
    return 0;
}
