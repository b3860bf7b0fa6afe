/*
 * A reduction is computed in the floating-point mode of its call, whichever thread does the work and whenever.
 *
 * run: 2
 * run: 2 GODWIT_PROGRESS=offload +threads
 */
#include "outside.h"

#include <fenv.h>
#include <math.h>
#include <pthread.h>

enum { LONGEST = 300000 };

static double given[LONGEST], sum[LONGEST];

static void fill(int count)
{
    for (int i = 0; i < count; i++) {
        given[i] = rank ? 0x1p-80 : 1;
        sum[i] = 0;
    }
}

static void check_rounded_up(int count)
{
    for (int i = 0; i < count; i++)
        CHECK(sum[i] == 1 + 0x1p-52);
    CHECK_EQUAL(fegetround(), FE_TONEAREST);
}

/* Rank 1 begins first, and is outside MPI until rank 0 has finished. Neither is in the mode of the call by then. */
static void finish_in_turn(MPI_Request *request)
{
    fesetround(FE_TONEAREST);
    if (rank == 1) {
        pipe_tell(0);
        pipe_await(0);
    }
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (rank == 0)
        pipe_tell(1);
}

static void begin_in_turn(void)
{
    if (rank == 0)
        pipe_await(1);
    fesetround(FE_UPWARD);
}

static void test_requests(int count)
{
    MPI_Request request;

    fill(count);
    begin_in_turn();
    MPI_Iallreduce(given, sum, count, MPI_DOUBLE, MPI_SUM, WORLD, &request);
    finish_in_turn(&request);
    check_rounded_up(count);

    fill(count);
    MPI_Allreduce_init(given, sum, count, MPI_DOUBLE, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    begin_in_turn();
    MPI_Start(&request);
    finish_in_turn(&request);
    check_rounded_up(count);
    MPI_Request_free(&request);
}

static void test_long_double(void)
{
    long double value = rank ? 0x1p-200L : 1;
    MPI_Request request;

    begin_in_turn();
    MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_LONG_DOUBLE, MPI_SUM, WORLD, &request);
    finish_in_turn(&request);
    CHECK(value == nextafterl(1, 2));
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_DOUBLE);
    for (int i = 0; i < *count; i++)
        ((double *)inout)[i] += ((double *)in)[i];
}

static void test_users_operator(void)
{
    MPI_Request request;
    MPI_Op op;

    fill(10);
    MPI_Op_create(add, true, &op);
    begin_in_turn();
    MPI_Iallreduce(given, sum, 10, MPI_DOUBLE, op, WORLD, &request);
    fesetround(FE_TONEAREST);
    if (rank == 1)
        pipe_tell(0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_rounded_up(10);
    MPI_Op_free(&op);
}

static void *await_release(void *unused)
{
    MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    CHECK_EQUAL(fegetround(), FE_TONEAREST);
    return unused;
}

/* A thread that waits for something else takes the messages of a blocking call too. */
static void test_other_thread(void)
{
    pthread_t thread;

    CHECK_EQUAL(pthread_create(&thread, NULL, await_release, NULL), 0);
    for (int round = 0; round < 20; round++) {
        fill(10);
        if (round % 2 == rank)
            usleep(500);
        fesetround(FE_UPWARD);
        MPI_Allreduce(given, sum, 10, MPI_DOUBLE, MPI_SUM, WORLD);
        fesetround(FE_TONEAREST);
        check_rounded_up(10);
    }
    MPI_Send(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    pthread_join(thread, NULL);
}

int main(void)
{
    offload_to_last_cpu();
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    test_requests(1);
    test_requests(5000);
    test_requests(LONGEST);
    test_long_double();
    test_users_operator();
    test_other_thread();
    return MPI_Finalize();
}
