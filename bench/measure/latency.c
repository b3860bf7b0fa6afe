/* A ping-pong, as in osu_latency: by size with one tag, and at 8 bytes by the number of tags that take turns. */
#include "measure.h"

#include <stdlib.h>

static int side, bytes, tag, tag_count;
static char *out, *in;

static void ball_write(void)
{
    pattern_write(out, (size_t)bytes, side, 0);
}

static void ball_play(int times)
{
    for (int i = 0; i < times; i++) {
        tag = (tag + 1) & (tag_count - 1);
        if (side == 0)
            MPI_Send(out, bytes, MPI_BYTE, 1, tag, pair);
        MPI_Recv(in, bytes, MPI_BYTE, !side, tag, pair, MPI_STATUS_IGNORE);
        if (side == 1)
            MPI_Send(out, bytes, MPI_BYTE, 0, tag, pair);
    }
}

static void ball_check(void)
{
    pattern_check(in, (size_t)bytes, !side, 0);
}

static void point_measure(int x)
{
    struct trial trial = {
        .comm = pair, .reports = true, .prepare = ball_write, .repeat = ball_play, .check = ball_check};

    /* The collectives between batches disturb the header cache, which must not show in its hits. */
    trial.extra_times = bytes <= 8 ? 64 : 0;
    MPI_Comm_rank(pair, &side);
    out = pages_allocate((size_t)bytes);
    in = pages_allocate((size_t)bytes);
    for (int i = 0; i < SAMPLES; i++) {
        struct sample sample = sample_take(&trial);

        figure_print("", x, "Latency (us)", sample.seconds / 2 * 1e6);
        figure_print("", x, "Header bytes", sample.counted[HEADER_BYTES] / 2);
        figure_print("", x, "Cache hits (%)", 100 * sample.counted[CACHE_HITS] / 2);
    }
    free(out);
    free(in);
}

void latency_measure(void)
{
    tag_count = 1;
    for (int i = 0; i < size_count; i++) {
        bytes = sizes[i];
        point_measure(bytes);
    }
}

void tags_measure(void)
{
    /* Powers of two. The last is every tag that the standard promises. */
    static const int counts[] = {1, 4, 64, 32768};

    bytes = 8;
    for (int i = 0; i < COUNT_OF(counts); i++) {
        tag_count = counts[i];
        point_measure(tag_count);
    }
}
