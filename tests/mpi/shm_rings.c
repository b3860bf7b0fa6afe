/*
 * Private rings go to the peers that are busy now, and frames keep their order as they move.
 *
 * run: 128
 */
#include "../random.h"
#include "counters.h"

enum { NEIGHBOURS = 26, LONGEST = 9000 };

static long long sum_of(long long own)
{
    MPI_Allreduce(MPI_IN_PLACE, &own, 1, MPI_LONG_LONG, MPI_SUM, WORLD);
    return own;
}

/* Every rank gets enough frames from every other to lend out all of its rings. */
static void talk_to_all(void)
{
    enum { BLOCK = 2048 };
    char *blocks = calloc(2 * (size_t)size, BLOCK);

    for (int round = 0; round < 12; round++)
        MPI_Alltoall(blocks, BLOCK, MPI_BYTE, blocks + (size_t)size * BLOCK, BLOCK, MPI_BYTE, WORLD);
    free(blocks);
}

static void test_halo_after_all_to_all(void)
{
    int dims[3] = {0}, at[3], neighbours[NEIGHBOURS], edge = 0;
    MPI_Comm grid;

    MPI_Dims_create(size, 3, dims);
    MPI_Cart_create(WORLD, 3, dims, (int[]){1, 1, 1}, 0, &grid);
    MPI_Cart_coords(grid, rank, 3, at);
    for (int k = 0; k < 27; k++)
        if (k != 13)
            MPI_Cart_rank(grid, (int[]){at[0] + k / 9 - 1, at[1] + k / 3 % 3 - 1, at[2] + k % 3 - 1},
                          &neighbours[edge++]);
    MPI_Comm_free(&grid);
    talk_to_all();

    struct counter frames = counter_start("packets_sent"), slow_frames = counter_start("pair_ring_frames");

    for (int step = 0; step < 600; step++) {
        MPI_Request requests[2 * NEIGHBOURS];
        int in[NEIGHBOURS], out = step * size + rank;

        for (edge = 0; edge < NEIGHBOURS; edge++) {
            MPI_Irecv(&in[edge], 1, MPI_INT, neighbours[edge], 0, WORLD, &requests[edge]);
            MPI_Isend(&out, 1, MPI_INT, neighbours[edge], 0, WORLD, &requests[NEIGHBOURS + edge]);
        }
        MPI_Waitall(2 * NEIGHBOURS, requests, MPI_STATUSES_IGNORE);
        for (edge = 0; edge < NEIGHBOURS; edge++)
            CHECK_EQUAL(in[edge], step * size + neighbours[edge]);
    }

    long long slow = counter_end(slow_frames), all = counter_end(frames);

    slow = sum_of(slow);
    all = sum_of(all);
    if (rank == 0)
        printf("%lld of %lld frames had no private ring\n", slow, all);
    CHECK(slow > 0 && slow * 20 < all);
}

/* Bursts between partners that keep changing, with no barrier, so that moves meet frames of every kind. */
static void test_order_across_moves(void)
{
    enum { BURST = 24, PHASES = 150 };
    static uint32_t in[BURST][LONGEST / 4], out[BURST][LONGEST / 4];
    uint64_t random = random_seed(1);
    struct counter slow_frames = counter_start("pair_ring_frames"), frames = counter_start("packets_sent");

    for (uint32_t phase = 0; phase < PHASES; phase++) {
        int distance = 1 + random_below(&random, 48), to = (rank + distance) % size;
        int from = (rank + size - distance % size) % size;

        for (uint32_t round = 0; round < 2; round++) {
            MPI_Request requests[2 * BURST];
            int words[BURST];

            for (uint32_t i = 0; i < BURST; i++) {
                words[i] = 1 + random_below(&random, random_below(&random, 8) ? 30 : LONGEST / 4);
                out[i][0] = out[i][words[i] - 1] = ((phase * 2 + round) * BURST + i) * size + rank;
                MPI_Isend(out[i], words[i], MPI_UINT32_T, to, 1, WORLD, &requests[i]);
                MPI_Irecv(in[i], words[i], MPI_UINT32_T, from, 1, WORLD, &requests[BURST + i]);
            }
            MPI_Waitall(2 * BURST, requests, MPI_STATUSES_IGNORE);
            for (uint32_t i = 0; i < BURST; i++)
                CHECK(in[i][0] == out[i][0] - rank + from && in[i][words[i] - 1] == in[i][0]);
        }
    }

    long long slow = counter_end(slow_frames), all = counter_end(frames);

    slow = sum_of(slow);
    CHECK(slow > 0 && slow < sum_of(all));
}

int main(void)
{
    test_open(MPI_THREAD_SINGLE);
    test_halo_after_all_to_all();
    test_order_across_moves();
    return MPI_Finalize();
}
