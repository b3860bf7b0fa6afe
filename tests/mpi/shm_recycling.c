/*
 * Ranks that exchange long messages pass the same blocks back and forth, and give them up for new partners.
 *
 * run: 8
 */
#include "../random.h"
#include "counters.h"

enum { LONGEST = 120 << 10, USUAL = 100 << 10 };

static unsigned char in[LONGEST], out[LONGEST];

static void exchange(int partner, int bytes, int step)
{
    memset(out, rank + step, (size_t)bytes);
    MPI_Sendrecv(out, bytes, MPI_BYTE, partner, 0, in, bytes, MPI_BYTE, partner, 0, WORLD, MPI_STATUS_IGNORE);
    for (int at = 0; at < bytes; at += 61)
        CHECK_EQUAL(in[at], (unsigned char)(partner + step));
}

static void test_one_way_traffic_recycles_nothing(void)
{
    struct counter recycled = counter_start("recycled_frames");

    for (int step = 0; step < 50; step++)
        if (rank % 2)
            MPI_Recv(in, USUAL, MPI_BYTE, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
        else
            MPI_Send(out, USUAL, MPI_BYTE, rank + 1, 0, WORLD);
    CHECK_EQUAL(counter_end(recycled), 0);
}

/* The blocks of all partners together would be more than a pool sets aside. */
static void test_each_new_partner_gets_blocks(void)
{
    enum { STEPS = 600 };

    for (int distance = 1; distance < size; distance++) {
        struct counter recycled = counter_start("recycled_frames");

        for (int step = 0; step < STEPS; step++)
            exchange(rank ^ distance, USUAL, step);
        CHECK(counter_end(recycled) > STEPS / 2);
    }
}

static void test_changing_lengths_and_partners(void)
{
    uint64_t random = random_seed(1);

    for (int step = 0; step < 3000; step++) {
        int distance = 1 + random_below(&random, size - 1);

        exchange(rank ^ distance, 1 + random_below(&random, LONGEST), step);
    }
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_one_way_traffic_recycles_nothing();
    test_each_new_partner_gets_blocks();
    test_changing_lengths_and_partners();
    return MPI_Finalize();
}
