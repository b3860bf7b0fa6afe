/* Random updates to a table that is spread over the ranks, each in a message of its own to the word's owner.
 *
 * In a round, each rank draws its updates, learns how many will reach it, and receives them from any source. Learning
 * that count also keeps the rounds apart. An update adds itself to its word, so the table's sum, weighted by position,
 * must equal the same sum over all updates drawn. */
#include "measure.h"

#include <stdlib.h>
#include <string.h>

enum { WORDS = 1 << 16, MOST_DRAWN = 1024 };

static uint64_t table[WORDS], drawn[MOST_DRAWN], *arrived, draws, drawn_sum;
static int in_flight, *counts;
static MPI_Request *requests;

static uint64_t position_of(uint64_t update)
{
    return update % ((uint64_t)world_size * WORDS);
}

static void round_run(void)
{
    int incoming;

    memset(counts, 0, sizeof *counts * (size_t)world_size);
    for (int i = 0; i < in_flight; i++) {
        drawn[i] = bits_scramble(++draws * (uint64_t)world_size + (uint64_t)world_rank);
        drawn_sum += drawn[i] * (2 * position_of(drawn[i]) + 1);
        counts[position_of(drawn[i]) / WORDS]++;
    }
    counts[world_rank] = 0;
    MPI_Reduce_scatter_block(counts, &incoming, 1, MPI_INT, MPI_SUM, WORLD);

    int posted = 0;

    for (; posted < incoming; posted++)
        MPI_Irecv(&arrived[posted], 1, MPI_UINT64_T, MPI_ANY_SOURCE, 0, WORLD, &requests[posted]);
    for (int i = 0; i < in_flight; i++) {
        int owner = (int)(position_of(drawn[i]) / WORDS);

        if (owner == world_rank)
            table[drawn[i] % WORDS] += drawn[i];
        else
            MPI_Isend(&drawn[i], 1, MPI_UINT64_T, owner, 0, WORLD, &requests[posted++]);
    }
    MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < incoming; i++)
        table[arrived[i] % WORDS] += arrived[i];
}

static void rounds_run(int times)
{
    for (int i = 0; i < times; i++)
        round_run();
}

static void table_check(void)
{
    uint64_t missing = drawn_sum;

    for (uint64_t i = 0; i < WORDS; i++)
        missing -= table[i] * (2 * ((uint64_t)world_rank * WORDS + i) + 1);
    MPI_Allreduce(MPI_IN_PLACE, &missing, 1, MPI_UINT64_T, MPI_SUM, WORLD);
    data_expect(missing == 0);
}

void updates_measure(void)
{
    size_t most = (size_t)world_size * MOST_DRAWN;

    counts = pages_allocate(sizeof *counts * (size_t)world_size);
    arrived = pages_allocate(sizeof *arrived * most);
    requests = pages_allocate(sizeof(MPI_Request) * most);
    for (in_flight = 16; in_flight <= MOST_DRAWN; in_flight *= 8) {
        struct trial trial = {.comm = WORLD, .reports = true, .repeat = rounds_run, .check = table_check};

        for (int i = 0; i < SAMPLES; i++) {
            struct sample sample = sample_take(&trial);

            figure_print("", in_flight, "Updates/s", (double)world_size * in_flight / sample.seconds);
            figure_print("", in_flight, "Messages/s", sample.counted[MESSAGES] / sample.seconds);
            figure_print("", in_flight, "Packets/s", sample.counted[PACKETS] / sample.seconds);
        }
    }
    free(counts);
    free(arrived);
    free(requests);
}
