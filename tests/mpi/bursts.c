/*
 * Coalescing delays no lone message and strands no burst, proved with no clock: the sender stays out of MPI until the
 * receiver has everything.
 *
 * run: 2 GODWIT_TRANSPORT=tcp +threads
 * run: 2 GODWIT_TRANSPORT=tcp GODWIT_PROGRESS=offload +threads
 * run: 2 GODWIT_TRANSPORT=tcp GODWIT_PROGRESS=manual
 */
#include "outside.h"
#include "p2p.h"

#include <pthread.h>

enum { SENDER, RECEIVER };
enum { LONGEST = 700, DATA_TAG = 0, REPLY_TAG };

static MPI_Request requests[LONGEST];

static void burst_start(int count)
{
    static int numbers[LONGEST];

    for (int i = 0; i < count; i++) {
        numbers[i] = i;
        MPI_Isend(&numbers[i], 1, MPI_INT, RECEIVER, DATA_TAG, WORLD, &requests[i]);
    }
}

static void burst_expect(int count)
{
    for (int i = 0, number; i < count; i++) {
        MPI_Recv(&number, 1, MPI_INT, SENDER, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(number, i);
    }
}

/* A stopped process has no progress thread either, so the message must have left within the call. */
static void test_lone_message(void)
{
    char state[64] = "";

    case_begin("a lone message");
    MPI_Barrier(WORLD);
    if (rank == SENDER) {
        burst_start(1);
        kill(getpid(), SIGSTOP);
        MPI_Wait(requests, MPI_STATUS_IGNORE);
        return;
    }
    for (; *state != 'T'; sched_yield())
        thread_status(peers[SENDER].pid, "State:", state);
    burst_expect(1);
    kill(peers[SENDER].pid, SIGCONT);
}

static void test_burst(int count)
{
    case_begin("a burst of %d", count);
    if (rank == SENDER) {
        burst_start(count);
        pipe_await(RECEIVER);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    } else {
        burst_expect(count);
        pipe_tell(SENDER);
    }
}

static void *send_beside_waiter(void *count)
{
    await_sleep(getpid());
    burst_start(*(int *)count);
    return NULL;
}

/* One thread has been waiting since before the burst, for the reply to it. */
static void test_burst_beside_waiter(int count)
{
    pthread_t thread;

    case_begin("a burst of %d beside a waiting thread", count);
    if (rank == SENDER) {
        CHECK_EQUAL(pthread_create(&thread, NULL, send_beside_waiter, &count), 0);
        message_expect(WORLD, RECEIVER, REPLY_TAG, SHORT);
        pthread_join(thread, NULL);
        MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    } else {
        burst_expect(count);
        message_send(WORLD, SENDER, REPLY_TAG, SHORT);
    }
}

int main(void)
{
    static const int counts[] = {2, 3, 17, 18, 60, LONGEST};

    offload_to_last_cpu();
    test_open(MPI_THREAD_MULTIPLE);
    pipes_open();
    for (int i = 0; i < COUNT_OF(counts); i++) {
        test_lone_message();
        test_burst(counts[i]);
        test_burst_beside_waiter(counts[i]);
    }
    return MPI_Finalize();
}
