/* What the model of collectives does not reach: bad arguments, the reuse of schedules, and the lives of objects.
 * abis: all
 * run: 2
 * run: 5
 */
#include "check.h"

enum { MOST_RANKS = 16 };

static int out[2 * MOST_RANKS], in[2 * MOST_RANKS], ones[MOST_RANKS], places[MOST_RANKS];

/* Each fails on every rank, so none is left waiting. */
static void bad_arguments(void)
{
    MPI_Datatype uncommitted, null_types[MOST_RANKS];
    MPI_Request request;
    int negative[MOST_RANKS] = {1, -1};

    for (int i = 0; i < size; i++)
        null_types[i] = MPI_DATATYPE_NULL;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    errors_return(true);
    CHECK_CLASS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Ibarrier(WORLD, NULL), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    CHECK_CLASS(MPI_Ibcast(in, -1, MPI_INT, 0, WORLD, &request), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Bcast_init(in, 1, uncommitted, 0, WORLD, MPI_INFO_NULL, &request), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, in, 1, MPI_INT, !rank, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Gatherv(out, 1, MPI_INT, in, NULL, places, MPI_INT, rank, WORLD), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Scatterv(out, negative, places, MPI_INT, in, 1, MPI_INT, rank, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Scatter(in, 1, MPI_INT, in, 1, MPI_INT, rank, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgather(&in[rank], 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allgatherv(out, 1, MPI_INT, NULL, ones, places, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoall(in, 1, MPI_INT, in, 1, MPI_INT, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Alltoallv(out, ones, NULL, MPI_INT, in, ones, places, MPI_INT, WORLD), MPI_ERR_ARG);
    CHECK_CLASS(MPI_Alltoallw(out, ones, places, null_types, in, ones, places, null_types, WORLD), MPI_ERR_TYPE);
    CHECK_CLASS(MPI_Reduce(out, in, 1, MPI_INT, MPI_OP_NULL, 0, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Reduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, !rank, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_FLOAT, MPI_BAND, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(out, in, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    CHECK_CLASS(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Allreduce(out, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Reduce_scatter(out, in, negative, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Reduce_scatter_block_c(out, in, INT64_MAX, MPI_INT8_T, MPI_SUM, WORLD), MPI_ERR_COUNT);
    CHECK_CLASS(MPI_Exscan(out, in, 1, MPI_DATATYPE_NULL, MPI_SUM, WORLD), MPI_ERR_TYPE);
    errors_return(false);
    MPI_Type_free(&uncommitted);
}

static void bad_arguments_across(void)
{
    MPI_Comm half, inter;

    MPI_Comm_split(WORLD, rank == 0, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank == 0, 0, &inter);
    MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Scan(out, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_CLASS(MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_CLASS(MPI_Bcast(in, 1, MPI_INT, rank == 0 ? size - 1 : 1, inter), MPI_ERR_ROOT);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void truncation_spares_the_rest(void)
{
    errors_return(true);
    for (int repeat = 0; repeat < 2; repeat++) {
        in[size] = -1;
        CHECK_CLASS(MPI_Gather(out, 2, MPI_INT, in, 1, MPI_INT, 0, WORLD), rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
        CHECK_EQUAL(in[size], -1);
    }
    errors_return(false);
    MPI_Allreduce(ones, in, 1, MPI_INT, MPI_SUM, WORLD);
    CHECK_EQUAL(in[0], size);
}

static void reductions_that_disagree(void)
{
    MPI_Comm pair;
    int members;

    MPI_Comm_split(WORLD, rank / 2, 0, &pair);
    MPI_Comm_size(pair, &members);
    MPI_Comm_set_errhandler(pair, MPI_ERRORS_RETURN);
    CHECK_CLASS(MPI_Reduce(out, in, 2 - rank % 2, MPI_INT, MPI_SUM, 0, pair),
                members == 2 && rank % 2 == 0 ? MPI_ERR_NOT_SAME : MPI_SUCCESS);
    CHECK_CLASS(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, pair), MPI_ERR_BUFFER);
    MPI_Comm_free(&pair);
}

static void freeing_a_finished_collective(void)
{
    MPI_Request request;

    MPI_Ibarrier(WORLD, &request);
    for (int finished = 0; !finished;)
        MPI_Request_get_status(request, &finished, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL);
}

static void shared_addresses_that_do_not_overlap(void)
{
    int after[MOST_RANKS], zeros[MOST_RANKS] = {0};
    MPI_Datatype null_types[MOST_RANKS];

    for (int i = 0; i < size; i++) {
        in[i] = 100 * rank + i;
        after[i] = size + i;
        null_types[i] = MPI_DATATYPE_NULL;
    }
    MPI_Alltoallv(in, ones, places, MPI_INT, in, ones, after, MPI_INT, WORLD);
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(in[size + i], 100 * i + rank);
    MPI_Allreduce(in, in, 0, MPI_INT, MPI_SUM, WORLD);
    MPI_Alltoallw(NULL, zeros, places, null_types, NULL, zeros, places, null_types, WORLD);
}

static MPI_Datatype type_at(const int *value)
{
    MPI_Datatype type;
    MPI_Aint address;

    MPI_Get_address(value, &address);
    MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void add_at_address(void *left, void *right, int *count, MPI_Datatype *type)
{
    MPI_Aint lb, extent;

    MPI_Type_get_true_extent(*type, &lb, &extent);
    for (int i = 0; i < *count; i++)
        ((int *)((uintptr_t)right + (uintptr_t)lb))[i] += ((int *)((uintptr_t)left + (uintptr_t)lb))[i];
}

static void bottom_on_both_sides(void)
{
    MPI_Datatype send = type_at(&rank), recv = type_at(in);
    MPI_Op add;

    MPI_Allgather(MPI_BOTTOM, 1, send, MPI_BOTTOM, 1, recv, WORLD);
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(in[i], i);
    MPI_Op_create(add_at_address, 0, &add);
    MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, size, recv, add, WORLD);
    for (int i = 0; i < size; i++)
        CHECK_EQUAL(in[i], i * size);
    MPI_Op_free(&add);
    MPI_Type_free(&send);
    MPI_Type_free(&recv);
}

static void arrays_change_at_the_same_address(void)
{
    int counts[MOST_RANKS], displacements[MOST_RANKS];

    for (int round = 0; round < 4 * size; round++) {
        for (int i = 0; i < size; i++) {
            counts[i] = round % 2 || i > 0;
            displacements[i] = (i + round / 4) % size;
            in[i] = -1;
        }
        MPI_Allgatherv(&rank, counts[rank], MPI_INT, in, counts, displacements, MPI_INT, WORLD);
        for (int i = 0; i < size; i++)
            CHECK_EQUAL(in[displacements[i]], counts[i] ? i : -1);
    }
}

static void keep_left(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    memcpy(right, left, (size_t)*count * sizeof(int));
}

static void keep_right(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)left, (void)right, (void)count, (void)type;
}

/* A new datatype or operator may get the handle or the address of one just freed. */
static void objects_are_freed_and_made_again(void)
{
    for (int round = 0; round < 40; round++) {
        MPI_Datatype type;
        MPI_Request request = MPI_REQUEST_NULL;
        MPI_Op op;
        int length = round % 3, kept = -1;

        MPI_Type_contiguous(length, MPI_INT, &type);
        MPI_Type_commit(&type);
        in[0] = in[1] = rank ? -1 : round;
        MPI_Bcast(in, 1, type, 0, WORLD);
        MPI_Type_free(&type);
        for (int i = 0; i < 2; i++)
            CHECK_EQUAL(in[i], rank && i >= length ? -1 : round);

        MPI_Op_create(round % 2 ? keep_left : keep_right, 0, &op);
        if (round % 4 < 2)
            MPI_Allreduce(&rank, &kept, 1, MPI_INT, op, WORLD);
        else
            MPI_Iallreduce(&rank, &kept, 1, MPI_INT, op, WORLD, &request);
        MPI_Op_free(&op);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(kept, round % 2 ? 0 : size - 1);
    }
}

static void a_request_outlives_its_objects(void)
{
    MPI_Datatype type;
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(WORLD, &comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast_init(in, 1, type, 0, comm, MPI_INFO_NULL, &request);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    for (int round = 0; round < 3; round++) {
        in[1] = in[2] = rank ? -1 : round;
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(in[2] == round && in[1] == (rank ? -1 : round));
    }
    MPI_Request_free(&request);
}

/* Makes more schedules than are kept in all, while that of the reduction which called it is running. */
static void add_and_flood(void *left, void *right, int *count, MPI_Datatype *type)
{
    enum { COMMS = 300 };
    MPI_Comm comms[COMMS];

    for (int i = 0; i < COMMS; i++) {
        int copy = -1;
        MPI_Comm_dup(MPI_COMM_SELF, &comms[i]);
        MPI_Allreduce(&i, &copy, 1, MPI_INT, MPI_SUM, comms[i]);
        CHECK_EQUAL(copy, i);
    }
    for (int i = 0; i < COMMS; i++)
        MPI_Comm_free(&comms[i]);
    MPI_Reduce_local(left, right, *count, *type, MPI_SUM);
}

static void an_operator_calls_mpi(void)
{
    MPI_Op op;

    MPI_Op_create(add_and_flood, 1, &op);
    for (int round = 1; round <= 2; round++) {
        out[0] = round;
        MPI_Allreduce(out, in, 1, MPI_INT, op, WORLD);
        CHECK_EQUAL(in[0], round * size);
    }
    MPI_Op_free(&op);
}

/* The last rank enters only when every other has seen that it cannot leave. */
static void a_barrier_waits_for_the_last(void)
{
    MPI_Request request;
    int done = 0;

    for (int i = 0; rank == size - 1 && i < size - 1; i++)
        MPI_Recv(NULL, 0, MPI_BYTE, i, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Ibarrier(WORLD, &request);
    if (rank < size - 1) {
        for (int i = 0; i < 100 && !done; i++)
            MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        CHECK(!done);
        MPI_Send(NULL, 0, MPI_BYTE, size - 1, 0, WORLD);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Unlike nonblocking calls, persistent ones may start in any order. */
static void persistent_calls_start_in_any_order(void)
{
    MPI_Request requests[2];
    int sum = -1, most = -1;

    MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[rank % 2]);
    MPI_Allreduce_init(&size, &most, 1, MPI_INT, MPI_MAX, WORLD, MPI_INFO_NULL, &requests[!(rank % 2)]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, (MPI_Status[2]){0});
    CHECK(sum == size * (size - 1) / 2 && most == size);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

/* The predefined pairs have gaps, so they take the path without a kernel. */
static void locations(void)
{
    struct {
        double value;
        int index;
    } pairs[3000];

    for (int i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i].value = rank >= i % size;
        pairs[i].index = rank;
    }
    MPI_Allreduce(MPI_IN_PLACE, pairs, COUNT_OF(pairs), MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    for (int i = 0; i < COUNT_OF(pairs); i++)
        CHECK(pairs[i].value == 1 && pairs[i].index == i % size);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    CHECK(size >= 2 && size <= MOST_RANKS);
    for (int i = 0; i < size; i++) {
        ones[i] = 1;
        places[i] = i;
    }
    bad_arguments();
    bad_arguments_across();
    truncation_spares_the_rest();
    reductions_that_disagree();
    freeing_a_finished_collective();
    shared_addresses_that_do_not_overlap();
    bottom_on_both_sides();
    arrays_change_at_the_same_address();
    objects_are_freed_and_made_again();
    a_request_outlives_its_objects();
    an_operator_calls_mpi();
    a_barrier_waits_for_the_last();
    persistent_calls_start_in_any_order();
    locations();
    MPI_Finalize();
    return 0;
}
