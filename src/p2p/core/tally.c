/* Time in MPI is sampled, since reading the clock twice would double the cost of a short call. */
#include "p2p/core/tally.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/futex.h"
#include "base/lock.h"
#include "base/memory.h"
#include "base/stats.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "boot/inquiry.h"
#include "p2p/core/work.h"

#include <string.h>
#include <sys/socket.h>

/* No round number, so that it keeps in step with no timer of the application's. */
enum { SAMPLE_INTERVAL = 997 * MICROSECOND };

struct tally tally;

static struct summary summary;
static struct pair *pairs; /* by rank */
static pthread_t sampler;
static atomic_uint is_closing;

/* A hint, read without the lock. */
__attribute__((no_sanitize("thread"))) static bool application_is_in_mpi(void)
{
    return lock_held_by_favoured() || LOAD(progress.waiters) || LOAD(tally.unlocked_calls) ||
           (engine_lock.by_mutex && !progress.on_progress_thread);
}

static void *time_sample(void *unused)
{
    for (int64_t before = clock_now(), now; !atomic_load(&is_closing); before = now) {
        futex_wait(&is_closing, 0, SAMPLE_INTERVAL);
        now = clock_now();
        summary.time += now - before;
        summary.time_in_mpi += application_is_in_mpi() ? now - before : 0;
    }
    return unused;
}

int tally_open(void)
{
    if (tally.is_on || !getenv(INQUIRY_STATS_VARIABLE) || inquiry_socket() < 0)
        return OK;
    summary = (struct summary){PACKET_SUMMARY, .frames = progress.frames_sent, .packets = stats.packets_sent,
                               .cache_hits = stats.header_cache_hits};
    atomic_store(&is_closing, 0);

    int failure = thread_start(&sampler, time_sample, ANY_CPU);

    if (failure)
        return FAIL(ERR_OTHER, "cannot start a thread for --stats: %s. Raise ulimit -u.", strerror(failure));
    pairs = memory_zeroed((size_t)job.size, sizeof *pairs);
    tally.is_on = true;
    return OK;
}

OUT_OF_LINE void tally_record(int process, size_t bytes)
{
    int class = 0;

    while (bytes > size_class_limit(class))
        class += 1;
    summary.messages[class]++;
    summary.bytes[class] += bytes;
    if (process < job.size)
        pairs[process] = (struct pair){job.rank, process, pairs[process].messages + 1, pairs[process].bytes + bytes};
}

void tally_close(void)
{
    if (!tally.is_on)
        return;
    tally.is_on = false;
    atomic_store(&is_closing, 1);
    futex_wake(&is_closing);
    pthread_join(sampler, NULL);
    summary.frames = progress.frames_sent - summary.frames;
    summary.packets = stats.packets_sent - summary.packets;
    summary.cache_hits = stats.header_cache_hits - summary.cache_hits;
    for (int rank = 0; rank < job.size; rank++)
        pairs_add(summary.pairs, pairs[rank]);
    free(pairs);
    send(inquiry_socket(), &summary, sizeof summary, MSG_NOSIGNAL);
}
