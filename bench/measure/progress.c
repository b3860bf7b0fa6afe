/* Overlap and independent progress are two properties, and an MPI can have either without the other. Both are taken
 * from one exchange: rank 0 starts an operation and leaves MPI, while rank 1 does its own side and waits.
 *
 * Overlap looks at rank 0: how much of the operation's time vanishes behind a fixed amount of work? The work is counted
 * in steps, so a helper thread that takes its core away gains nothing. Progress looks at rank 1: how long does it wait,
 * when rank 0 stays away far longer than the operation needs? */
#include "measure.h"

#include <stdlib.h>

enum operation { SEND, RECEIVE, REDUCE, OPERATIONS };
enum { DATA_TAG, SIGNAL_TAG, LEAST_BYTES = 4096, MOST_BYTES = 1 << 20, PACE_STEPS = 1 << 18 };

static const char *const names[OPERATIONS] = {"busy sender", "busy receiver", "busy in allreduce"};
static const double absence_seconds = 0.005;

static enum operation operation; /* rank 0's */
static int side, bytes;
static long steps;
static double absence, waited;
static char *out, *in;

static void work_do(void)
{
    static volatile uint64_t result;
    uint64_t bits = result;

    for (long i = 0; i < steps; i++)
        bits = bits * bits + 1;
    result = bits;
}

static bool is_sender(void)
{
    return operation == (side ? RECEIVE : SEND);
}

/* Rank 1 adds zeros to a reduction. */
static void data_write(void)
{
    if (operation == REDUCE ? side == 0 : is_sender())
        pattern_write(out, (size_t)bytes, 0, 0);
}

static void data_check(void)
{
    if (!is_sender())
        pattern_check(in, (size_t)bytes, 0, 0);
}

static void operation_start(MPI_Request *request)
{
    if (operation == REDUCE)
        MPI_Iallreduce(out, in, bytes / 8, MPI_UINT64_T, MPI_SUM, pair, request);
    else if (is_sender())
        MPI_Isend(out, bytes, MPI_BYTE, !side, DATA_TAG, pair, request);
    else
        MPI_Irecv(in, bytes, MPI_BYTE, !side, DATA_TAG, pair, request);
}

static void exchange_lead(int times)
{
    for (int i = 0; i < times; i++) {
        MPI_Request request;

        operation_start(&request);
        MPI_Send(NULL, 0, MPI_BYTE, 1, SIGNAL_TAG, pair);
        work_do();
        if (absence > 0)
            for (double end = MPI_Wtime() + absence; MPI_Wtime() < end;)
                continue;
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Recv(NULL, 0, MPI_BYTE, 1, SIGNAL_TAG, pair, MPI_STATUS_IGNORE);
    }
}

static void exchange_follow(int times)
{
    for (int i = 0; i < times; i++) {
        MPI_Request request;

        MPI_Recv(NULL, 0, MPI_BYTE, 0, SIGNAL_TAG, pair, MPI_STATUS_IGNORE);

        double start = MPI_Wtime();

        operation_start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        waited += MPI_Wtime() - start;
        MPI_Send(NULL, 0, MPI_BYTE, 0, SIGNAL_TAG, pair);
    }
}

/* The least of a few tries: a step that seemed slower than it is would pass for overlap. */
static double step_seconds(void)
{
    double least = 1;

    steps = PACE_STEPS;
    for (int i = 0; i < SAMPLES; i++) {
        double start = MPI_Wtime();

        work_do();

        double each = (MPI_Wtime() - start) / PACE_STEPS;

        least = each < least ? each : least;
    }
    return least;
}

static void overlap_print(struct trial trial)
{
    struct trial alone = trial;
    double step = step_seconds();

    alone.reports = trial.reports = side == 0;
    for (int i = 0; i < SAMPLES; i++) {
        steps = 0;

        double bare = sample_take(&alone).seconds;

        steps = (long)(2 * bare / step);

        double hidden = 1 - (sample_take(&trial).seconds - 2 * bare) / bare;

        figure_print(names[operation], bytes, "Overlap (%)", hidden < 0 ? 0 : hidden > 1 ? 100 : 100 * hidden);
        figure_print(names[operation], bytes, "Without work (us)", bare * 1e6);
    }
}

static void progress_print(struct trial trial)
{
    trial.reports = side == 1;
    trial.spent = &waited;
    absence = absence_seconds;
    for (int i = 0; i < SAMPLES; i++)
        figure_print(names[operation], bytes, "Wait (us)", sample_take(&trial).seconds * 1e6);
}

static void exchanges_measure(void (*print)(struct trial), enum operation last)
{
    MPI_Comm_rank(pair, &side);
    for (operation = SEND; operation <= last; operation++)
        for (bytes = LEAST_BYTES; bytes <= MOST_BYTES; bytes *= 16) {
            out = pages_allocate((size_t)bytes);
            in = pages_allocate((size_t)bytes);
            print((struct trial){.comm = pair,
                                 .prepare = data_write,
                                 .repeat = side ? exchange_follow : exchange_lead,
                                 .check = data_check});
            free(out);
            free(in);
        }
}

void overlap_measure(void)
{
    exchanges_measure(overlap_print, RECEIVE);
}

void progress_measure(void)
{
    exchanges_measure(progress_print, REDUCE);
}
