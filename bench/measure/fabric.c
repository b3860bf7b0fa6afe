/* A check of the path between two nodes: a message, a put and a get of each size, with what RDMA did for each. A put
 * or a get has a lock and an unlock of its own. */
#include "measure.h"

#include <stdlib.h>

static int side, bytes;
static char *out, *in, *exposed;
static MPI_Win window;

/* For its own loads and stores, a rank locks its own part. */
static void data_write(void)
{
    pattern_write(out, (size_t)bytes, side, 0);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, side, 0, window);
    pattern_write(exposed, (size_t)bytes, side, 0);
    MPI_Win_unlock(side, window);
}

static void sends_run(int times)
{
    for (int i = 0; i < times; i++)
        MPI_Sendrecv(out, bytes, MPI_BYTE, !side, 0, in, bytes, MPI_BYTE, !side, 0, pair, MPI_STATUS_IGNORE);
}

static void puts_run(int times)
{
    for (int i = 0; i < times; i++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, !side, 0, window);
        MPI_Put(out, bytes, MPI_BYTE, !side, 0, bytes, MPI_BYTE, window);
        MPI_Win_unlock(!side, window);
    }
}

static void gets_run(int times)
{
    for (int i = 0; i < times; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, !side, 0, window);
        MPI_Get(in, bytes, MPI_BYTE, !side, 0, bytes, MPI_BYTE, window);
        MPI_Win_unlock(!side, window);
    }
}

static void arrival_check(void)
{
    pattern_check(in, (size_t)bytes, !side, 0);
}

static void window_check(void)
{
    MPI_Win_lock(MPI_LOCK_SHARED, side, 0, window);
    pattern_check(exposed, (size_t)bytes, !side, 0);
    MPI_Win_unlock(side, window);
}

static void series_measure(const char *series, void (*repeat)(int times), void (*check)(void))
{
    struct trial trial = {.comm = pair, .reports = true, .prepare = data_write, .repeat = repeat, .check = check};

    for (int i = 0; i < size_count; i++) {
        bytes = sizes[i];
        trial.times = 0;
        for (int taken = 0; taken < SAMPLES; taken++) {
            struct sample sample = sample_take(&trial);

            figure_print(series, bytes, "Time (us)", sample.seconds * 1e6);
            figure_print(series, bytes, "RDMA reads", sample.counted[REMOTE_READS] / 2);
            figure_print(series, bytes, "RDMA writes", sample.counted[REMOTE_WRITES] / 2);
        }
    }
}

void fabric_measure(void)
{
    int most = 0;

    for (int i = 0; i < size_count; i++)
        most = sizes[i] > most ? sizes[i] : most;
    MPI_Comm_rank(pair, &side);
    out = pages_allocate((size_t)most);
    in = pages_allocate((size_t)most);
    MPI_Win_allocate(most, 1, MPI_INFO_NULL, pair, &exposed, &window);
    series_measure("send and receive", sends_run, arrival_check);
    series_measure("lock, put, unlock", puts_run, window_check);
    series_measure("lock, get, unlock", gets_run, arrival_check);
    MPI_Win_free(&window);
    free(out);
    free(in);
}
