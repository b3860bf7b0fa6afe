/*
 * A probe sees the message that a receive would get. A matched probe also hides it from all others.
 *
 * abis: all
 * run: 1
 * run: 3
 */
#include "p2p.h"

enum { MESSAGES = COUNT_OF(typical_lengths) };

static struct region sent[MESSAGES];
static MPI_Request sends[MESSAGES];

/* Message i has tag i and the i-th typical length. */
static void start_sends(enum mode mode)
{
    for (int i = 0; i < MESSAGES; i++) {
        sent[i] = region_filled((i + mode) % SHAPES, typical_lengths[i], i);
        send_calls[mode].nonblocking(DATA(sent[i]), next_rank(), i, WORLD, &sends[i]);
    }
}

static void finish_sends(void)
{
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);
    for (int i = 0; i < MESSAGES; i++)
        region_free(&sent[i]);
    check_nothing_arrived();
}

static void test_probe(enum mode mode)
{
    MPI_Status status;
    int found = -1;

    start_sends(mode);
    for (int i = MESSAGES - 1; i >= 0; i--) {
        POLL(MPI_Iprobe(MPI_ANY_SOURCE, i, WORLD, &flag, spoiled(&status, 1)));
        CHECK_STATUS(status, previous_rank(), i, typical_lengths[i]);
    }
    MPI_Iprobe(MPI_ANY_SOURCE, MESSAGES, WORLD, &found, &status);
    CHECK_EQUAL(found, 0);
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_SELF, &found, &status);
    CHECK_EQUAL(found, 0);
    for (int i = 0; i < MESSAGES; i++) {
        for (int again = 0; again < 2; again++) {
            MPI_Probe(again ? previous_rank() : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, spoiled(&status, 1));
            CHECK_STATUS(status, previous_rank(), i, typical_lengths[i]);
        }
        message_expect(WORLD, previous_rank(), i, typical_lengths[i]);
    }
    finish_sends();
}

static void receive_matched(int variant, struct region in, MPI_Message *message, MPI_Status *status)
{
    MPI_Request request;

    if (variant == 0)
        MPI_Mrecv(DATA(in), message, status);
    else if (variant == 1)
        MPI_Mrecv_c(DATA(in), message, status);
    else if (variant == 2)
        MPI_Imrecv(DATA(in), message, &request);
    else
        MPI_Imrecv_c(DATA(in), message, &request);
    CHECK(*message == MPI_MESSAGE_NULL);
    if (variant >= 2)
        MPI_Wait(&request, status);
}

static void test_matched_probe(enum mode mode, int variant)
{
    MPI_Message messages[MESSAGES], other;
    MPI_Status status;
    int found = -1;

    start_sends(mode);
    for (int i = 0; i < MESSAGES; i++) {
        if (variant % 2)
            POLL(MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, &messages[i], spoiled(&status, 1)));
        else
            MPI_Mprobe(previous_rank(), MPI_ANY_TAG, WORLD, &messages[i], spoiled(&status, 1));
        CHECK_STATUS(status, previous_rank(), i, typical_lengths[i]);
    }
    MPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &other, &status);
    CHECK_EQUAL(found, 0);
    check_nothing_arrived();
    for (int i = MESSAGES - 1; i >= 0; i--) {
        struct region in = region_empty(variant, typical_lengths[i] + 4);

        receive_matched(variant, in, &messages[i], spoiled(&status, 1));
        CHECK_STATUS(status, previous_rank(), i, typical_lengths[i]);
        CHECK_AND_FREE(in, i, typical_lengths[i]);
    }
    finish_sends();
}

/* A receive that is already posted comes before any probe. */
static void test_posted_receive_comes_first(void)
{
    MPI_Request request;
    MPI_Status status;

    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    start_sends(STANDARD);
    for (int i = 1; i < MESSAGES; i++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQUAL(status.MPI_TAG, i);
        message_expect(WORLD, previous_rank(), i, typical_lengths[i]);
    }
    MPI_Wait(&request, &status);
    CHECK_STATUS(status, previous_rank(), 0, 0);
    finish_sends();
}

static void test_nobody(int variant)
{
    struct region in = region_empty(DENSE, SHORT);
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status seen[3];
    int flags[] = {1, 1};

    spoiled(seen, 3);
    if (variant % 2) {
        flags[0] = flags[1] = 0;
        MPI_Iprobe(MPI_PROC_NULL, 1, WORLD, &flags[0], &seen[0]);
        MPI_Improbe(MPI_PROC_NULL, 1, WORLD, &flags[1], &message, &seen[1]);
    } else {
        MPI_Probe(MPI_PROC_NULL, 1, WORLD, &seen[0]);
        MPI_Mprobe(MPI_PROC_NULL, 1, WORLD, &message, &seen[1]);
    }
    CHECK(flags[0] && flags[1] && message == MPI_MESSAGE_NO_PROC);
    receive_matched(variant, in, &message, &seen[2]);
    for (int i = 0; i < 3; i++)
        CHECK_FROM_NOBODY(seen[i]);
    CHECK_AND_FREE(in, 0, 0);
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_probe(STANDARD);
    test_probe(SYNCHRONOUS);
    for (int variant = 0; variant < 4; variant++) {
        test_matched_probe(STANDARD, variant);
        test_matched_probe(SYNCHRONOUS, variant);
        test_nobody(variant);
    }
    test_posted_receive_comes_first();
    return MPI_Finalize();
}
