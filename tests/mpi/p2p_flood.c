/*
 * A sender that runs ahead of its receiver costs bounded memory, and still cannot block a message that is wanted.
 *
 * run: 2
 */
#include "counters.h"
#include "p2p.h"

#include <sys/resource.h>

enum { DATA_TAG, LAST_TAG, ALLOWED_KIB = 48 << 10 };

static int message_count;

static long peak_kib(void)
{
    struct rusage usage;

    CHECK_EQUAL(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_maxrss;
}

/* The receiver is inside MPI, so it takes in all that it is offered, but it receives none of it. It stops once nothing
 * more comes, since a rank that stays held up rightly raises its budget. */
static void dawdle(void)
{
    enum { PROBES = 5000 };
    long long arrivals = 1;

    for (int probes = 0, found; probes < message_count / 10 && arrivals; probes += PROBES) {
        struct counter unexpected = counter_start("unexpected_messages");

        for (int i = 0; i < PROBES; i++)
            MPI_Iprobe(0, LAST_TAG, WORLD, &found, MPI_STATUS_IGNORE);
        arrivals = counter_end(unexpected);
    }
}

static void test_slow_receiver(void)
{
    for (int64_t i = 0, value; i < message_count; i++) {
        if (rank == 0) {
            MPI_Send(&i, 1, MPI_INT64_T, 1, DATA_TAG, WORLD);
            continue;
        }
        if (i % (message_count / 3) == 1000)
            dawdle();
        MPI_Recv(&value, 1, MPI_INT64_T, 0, DATA_TAG, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
}

/* Far more payload than the receiver may hold lies ahead of the message that it wants first. */
static void test_last_message_first(void)
{
    enum { AHEAD = 12000, BYTES = 8000 };
    static MPI_Request requests[AHEAD];
    struct region out = region_filled(DENSE, BYTES, DATA_TAG);

    if (rank == 0) {
        for (int i = 0; i < AHEAD; i++)
            MPI_Isend(DATA(out), 1, DATA_TAG, WORLD, &requests[i]);
        message_send(WORLD, 1, LAST_TAG, BYTES);
        MPI_Waitall(AHEAD, requests, MPI_STATUSES_IGNORE);
    } else {
        message_expect(WORLD, 0, LAST_TAG, BYTES);
        for (int i = 0; i < AHEAD; i++)
            message_expect(WORLD, 0, DATA_TAG, BYTES);
    }
    region_free(&out);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    CHECK_EQUAL(size, 2);

    const char *transport = getenv("GODWIT_TRANSPORT");
    bool networked = node_of(0) != node_of(1) || (transport && !strstr(transport, "shm"));

    /* There each send is a system call. Were these all kept, they would still pass the allowance. */
    message_count = SANITIZED ? 300000 : networked ? 750000 : 10000000;

    /* A transport may set up its buffers on first use, and those of a connection once a peer is busy. */
    static char long_message[64 << 10];

    MPI_Sendrecv_replace(long_message, sizeof long_message, MPI_BYTE, !rank, 0, !rank, 0, WORLD, MPI_STATUS_IGNORE);

    long before = peak_kib();
    test_slow_receiver();
    test_last_message_first();
    printf("rank %d grew by %ld KiB\n", rank, peak_kib() - before);
    /* A sanitizer's own memory would drown the measure. */
    CHECK(SANITIZED || peak_kib() - before < ALLOWED_KIB);
    check_nothing_arrived();
    return MPI_Finalize();
}
