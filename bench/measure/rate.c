/* Streams as in osu_mbw_mr: the first half of the ranks send windows of 64 messages to the second half, which answer
 * each window. As there, the messages of a timed window share one buffer. So an untimed window, in which each has its
 * own, shows first that every message arrives whole and in order. */
#include "measure.h"

#include <stdio.h>
#include <stdlib.h>

enum { WINDOW = 64, CHECKED_BYTES = 16 << 20 };

static MPI_Comm streams;
static int bytes, peer;
static bool sends;
static char *buffer;

static void window_pass(int messages, size_t stride)
{
    MPI_Request requests[WINDOW];

    for (int i = 0; i < messages; i++)
        if (sends)
            MPI_Isend(buffer + stride * (size_t)i, bytes, MPI_BYTE, peer, 0, streams, &requests[i]);
        else
            MPI_Irecv(buffer + stride * (size_t)i, bytes, MPI_BYTE, peer, 0, streams, &requests[i]);
    MPI_Waitall(messages, requests, MPI_STATUSES_IGNORE);
    if (sends)
        MPI_Recv(NULL, 0, MPI_BYTE, peer, 1, streams, MPI_STATUS_IGNORE);
    else
        MPI_Send(NULL, 0, MPI_BYTE, peer, 1, streams);
}

static void stream_write(void)
{
    if (sends)
        pattern_write(buffer, (size_t)bytes, 0, 0);
}

static void stream_pass(int times)
{
    for (int i = 0; i < times; i++)
        window_pass(WINDOW, 0);
}

static void stream_check(void)
{
    pattern_check(buffer, (size_t)bytes, 0, 0);
}

static void size_measure(int pairs)
{
    struct trial trial = {
        .comm = streams, .reports = sends, .prepare = stream_write, .repeat = stream_pass, .check = stream_check};
    int checked = bytes <= CHECKED_BYTES / WINDOW ? WINDOW : 1 + CHECKED_BYTES / bytes;
    size_t stride = (size_t)bytes;
    char series[32];

    buffer = pages_allocate(stride * (size_t)checked);
    for (int i = 0; i < checked && sends; i++)
        pattern_write(buffer + stride * (size_t)i, stride, 1, i);
    window_pass(checked, stride);
    for (int i = 0; i < checked; i++)
        pattern_check(buffer + stride * (size_t)i, stride, 1, i);

    snprintf(series, sizeof series, "%d pair%s", pairs, pairs > 1 ? "s" : "");
    for (int i = 0; i < SAMPLES; i++) {
        struct sample sample = sample_take(&trial);
        double rate = pairs * WINDOW / sample.seconds;

        figure_print(series, bytes, "MB/s", rate * bytes / 1e6);
        figure_print(series, bytes, "Messages/s", rate);
        figure_print(series, bytes, "Packets/s", sample.counted[PACKETS] / sample.seconds);
    }
    free(buffer);
}

static void streams_measure(MPI_Comm comm)
{
    int rank, size;

    if (comm == MPI_COMM_NULL)
        return;
    streams = comm;
    patterns_agree(comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    sends = rank < size / 2;
    peer = (rank + size / 2) % size;
    for (int i = 0; i < size_count; i++) {
        bytes = sizes[i];
        size_measure(size / 2);
    }
}

void rate_measure(void)
{
    MPI_Comm even;

    if (world_size >= 4) {
        MPI_Comm_split(WORLD, world_rank < world_size / 2 * 2 ? 0 : MPI_UNDEFINED, 0, &even);
        streams_measure(even);
        if (even != MPI_COMM_NULL)
            MPI_Comm_free(&even);
    }
    streams_measure(pair);
}
