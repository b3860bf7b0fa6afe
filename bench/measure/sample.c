/* Times batches, reads Godwit's counters around them, and writes and checks their data. */
#include "measure.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PAGE = 4096, MOST_TIMES = 1 << 24 };

/* Long enough to hide the barrier before it, and short enough that most batches meet no interruption. */
static const double batch_seconds = 0.004;

static const char *const counter_names[COUNTERS] = {
    [MESSAGES] = "messages_sent",       [PACKETS] = "packets_sent",        [HEADER_BYTES] = "header_bytes_sent",
    [CACHE_HITS] = "header_cache_hits", [CONNECTIONS] = "connections",     [OFFLOAD_PASSES] = "offload_passes",
    [REMOTE_READS] = "remote_reads",    [REMOTE_WRITES] = "remote_writes",
};
static MPI_T_pvar_session session;
static MPI_T_pvar_handle handles[COUNTERS];
static bool has_session, has_counter[COUNTERS];
static uint64_t batch;

void counters_open(void)
{
    int provided, count, unused;

    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_T_pvar_session_create(&session);
    has_session = true;
    MPI_T_pvar_get_num(&count);
    for (int index = 0; index < count; index++) {
        char name[64];
        int length = sizeof name;

        MPI_T_pvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
        for (int i = 0; i < COUNTERS; i++)
            if (!strcmp(name, counter_names[i]))
                has_counter[i] = MPI_T_pvar_handle_alloc(session, index, NULL, &handles[i], &unused) == MPI_SUCCESS;
    }
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
}

void counters_close(void)
{
    if (has_session) {
        MPI_T_pvar_session_free(&session);
        MPI_T_finalize();
    }
}

double counter_read(enum counter counter)
{
    unsigned long long value;

    if (!has_counter[counter] || MPI_T_pvar_read(session, handles[counter], &value) != MPI_SUCCESS)
        return NAN;
    return (double)value;
}

/* Returns how long the slowest rank took. */
static double batch_run(const struct trial *trial, struct sample *sample)
{
    enum { SECONDS = COUNTERS, REPORTERS, SUMS };
    double sums[SUMS] = {[REPORTERS] = 1};

    batch++;
    if (trial->prepare)
        trial->prepare();
    if (trial->spent)
        *trial->spent = 0;
    MPI_Barrier(trial->comm);
    for (int i = 0; i < COUNTERS; i++)
        sums[i] = -counter_read(i);

    double start = MPI_Wtime();

    trial->repeat(trial->times);

    double elapsed = MPI_Wtime() - start;

    for (int i = 0; i < COUNTERS; i++)
        sums[i] += counter_read(i);
    sums[SECONDS] = trial->spent ? *trial->spent : elapsed;
    if (!trial->reports)
        memset(sums, 0, sizeof sums);
    /* This also keeps a quick rank's checking from slowing one that is still being timed. */
    MPI_Allreduce(MPI_IN_PLACE, sums, SUMS, MPI_DOUBLE, MPI_SUM, trial->comm);
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, trial->comm);
    trial->check();
    sample->seconds = sums[SECONDS] / sums[REPORTERS] / trial->times;
    for (int i = 0; i < COUNTERS; i++)
        sample->counted[i] = sums[i] / trial->times;
    return elapsed;
}

struct sample sample_take(struct trial *trial)
{
    struct sample sample;

    if (!trial->times) {
        double elapsed;

        /* The first batch may open connections, so it says nothing of the pace. */
        trial->times = 1;
        batch_run(trial, &sample);
        while ((elapsed = batch_run(trial, &sample)) < batch_seconds / 8 && trial->times < MOST_TIMES)
            trial->times *= 4;
        if (trial->times < MOST_TIMES)
            trial->times = 1 + (int)(trial->times * batch_seconds / elapsed);
        trial->times += trial->extra_times;
    }
    batch_run(trial, &sample);
    return sample;
}

void figure_print(const char *series, int x, const char *column, double value)
{
    if (world_rank == 0 && !isnan(value))
        printf("measured\tfigure\t%s\t%d\t%s\t%.6g\n", series, x, column, value);
}

uint64_t bits_scramble(uint64_t bits)
{
    for (int i = 0; i < 2; i++)
        bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93U;
    return bits ^ bits >> 32;
}

/* Every byte moves on with the batch, so one that is left from the last batch shows. */
static uint64_t pattern_word(uint64_t origin, size_t offset)
{
    return origin * (offset + 1) + batch * 0x0101010101010101U;
}

static uint64_t pattern_origin(int sender, int block)
{
    return bits_scramble((uint64_t)(sender + 1) << 32 | (uint32_t)block);
}

void pattern_write(void *data, size_t bytes, int sender, int block)
{
    uint64_t origin = pattern_origin(sender, block);
    size_t at = 0;

    for (; at + 8 <= bytes; at += 8)
        memcpy((char *)data + at, &(uint64_t){pattern_word(origin, at)}, 8);
    memcpy((char *)data + at, &(uint64_t){pattern_word(origin, at)}, bytes - at);
}

void pattern_check(const void *data, size_t bytes, int sender, int block)
{
    uint64_t origin = pattern_origin(sender, block);
    size_t at = 0;

    while (at + 8 <= bytes && !memcmp((const char *)data + at, &(uint64_t){pattern_word(origin, at)}, 8))
        at += 8;
    data_expect(at + 8 > bytes && !memcmp((const char *)data + at, &(uint64_t){pattern_word(origin, at)}, bytes - at));
}

void patterns_agree(MPI_Comm comm)
{
    MPI_Allreduce(MPI_IN_PLACE, &batch, 1, MPI_UINT64_T, MPI_MAX, comm);
}

static void job_abort(const char *what)
{
    fprintf(stderr, "rank %d %s.\n", world_rank, what);
    MPI_Abort(WORLD, 1);
    exit(1);
}

void data_expect(bool right)
{
    if (!right)
        job_abort("received wrong data");
}

void *pages_allocate(size_t bytes)
{
    void *pages = aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE);

    if (!pages)
        job_abort("is out of memory");
    return memset(pages, 0, bytes);
}
