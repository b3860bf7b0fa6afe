#include "transport/shm/segment.h"

#include "base/error.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/handover.h"
#include "transport/shm/pool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

struct geometry geometry;
struct segment *segment;
struct mailbox *mailboxes, *own_mailbox;

static uint64_t token;

/* Each page of a pool or a ring also costs a word of page table in every rank that reads it. */
static const struct {
    int ranks; /* at most */
    uint32_t pair_cells, private_cells, pool_bytes;
} sizes[] = {{4, 256, 256, 1 << 20},
             {16, 64, 256, 1 << 20},
             {64, 8, 128, 512 << 10},
             {128, 8, 64, 384 << 10},
             {INT_MAX, 4, 64, 256 << 10}};

/* Puts a part at the end of `*bytes`, and returns its offset. */
static size_t append(size_t *bytes, size_t part_bytes, size_t alignment)
{
    size_t at = round_up(*bytes, alignment);

    *bytes = at + part_bytes;
    return at;
}

static struct geometry lay_out(void)
{
    size_t ranks = (size_t)job.local_size, page = (size_t)getpagesize(), row = 0;
    size_t home = sizeof(struct beacon), whole = sizeof *segment;
    struct geometry laid;

    while (job.local_size > sizes[row].ranks)
        row++;
    laid.pair_cells = sizes[row].pair_cells;
    laid.private_cells = sizes[row].private_cells;
    laid.pool_bytes = sizes[row].pool_bytes;
    /* The gap between rings keeps their first cells from falling in one set of the cache. */
    laid.private_ring_bytes = laid.private_cells * sizeof(struct cell) + SHARING_DISTANCE;
    laid.set_words = (job.local_size + RANKS_IN_WORD - 1) / RANKS_IN_WORD;
    laid.set_bytes = round_up((size_t)laid.set_words * sizeof(rank_word), SHARING_DISTANCE);

    laid.binding_at = append(&home, sizeof(struct binding), SHARING_DISTANCE);
    laid.consumed_at = append(&home, ranks * sizeof(atomic_uint), SHARING_DISTANCE);
    laid.urgent_at = append(&home, ranks * sizeof(atomic_uint), SHARING_DISTANCE);
    laid.recycled_at = append(&home, laid.pool_bytes / POOL_BLOCK * sizeof(atomic_bool), SHARING_DISTANCE);
    laid.pair_rings_at = append(&home, ranks * laid.pair_cells * sizeof(struct cell), SHARING_DISTANCE);
    laid.pool_at = append(&home, laid.pool_bytes, page);
    laid.private_rings_at = append(&home, PRIVATE_RINGS * laid.private_ring_bytes, page);
    laid.spare_at = append(&home, FRAME_BODY_LIMIT, page);
    laid.home_bytes = round_up(home, page);

    whole += (size_t)laid.set_words * sizeof *segment->may_need_help;
    laid.mailboxes_at = append(&whole, ranks * sizeof *mailboxes, SHARING_DISTANCE);
    laid.sets_at = append(&whole, ranks * MAILBOX_SETS * laid.set_bytes, SHARING_DISTANCE);
    laid.homes_at = append(&whole, ranks * laid.home_bytes, page);
    laid.archive_at = whole;
    return laid;
}

static size_t segment_bytes(void)
{
    return lay_out().archive_at + boot_archive_bytes();
}

static int map(const struct shared_memory *memory)
{
    static size_t mapped_bytes;
    void *base = NULL;

    TRY(shared_memory_map(memory, segment_bytes(), &base));
    /* A child must not keep the segment alive, and a core dump would fill in all its holes. */
    madvise(base, segment_bytes(), MADV_DONTFORK);
    madvise(base, segment_bytes(), MADV_DONTDUMP);
    if (segment)
        munmap(segment, mapped_bytes);
    mapped_bytes = segment_bytes();
    segment = base;
    geometry = lay_out();
    mailboxes = segment_at(geometry.mailboxes_at);
    own_mailbox = &mailboxes[job.local_rank];
    return OK;
}

static void introduce_self(void)
{
    uint64_t *cpus = binding_of(job.local_rank)->cpus;

    /* A peer that only looked at these would be the first to touch them. */
    memset(home_at(job.local_rank, 0), 0, geometry.pair_rings_at);
    if (getrandom(&token, sizeof token, GRND_NONBLOCK) == sizeof token)
        own_mailbox->token_address = (uintptr_t)&token;
    own_mailbox->token = token;
    own_mailbox->process = job.rank;
    own_mailbox->pid = getpid();
    sched_getaffinity(0, sizeof(struct binding), (cpu_set_t *)cpus);
    for (size_t word = 0; word < COUNT_OF(segment->cpus); word++)
        if (cpus[word])
            atomic_fetch_or(&segment->cpus[word], cpus[word]);
    if (job.local_rank == 0)
        segment->cpu_quota = boot_cpu_quota();
}

void segment_await_others(void)
{
    unsigned joined = atomic_fetch_add(&segment->joined, 1) + 1, all = (unsigned)job.local_size;

    if (joined == all)
        futex_wake(&segment->joined);
    for (; joined < all; joined = ACQUIRE(segment->joined))
        futex_wait(&segment->joined, joined, FOREVER);
}

static int enter(struct shared_memory *memory)
{
    int error = map(memory);

    shared_memory_close(memory);
    TRY(error);
    introduce_self();
    return OK;
}

int segment_open(void)
{
    struct shared_memory memory = NO_SHARED_MEMORY;

    if (job.local_rank == 0)
        TRY(shared_memory_create(&memory, segment_bytes()));
    TRY(handover_memory(&memory));
    return enter(&memory);
}

int segment_open_alone(void)
{
    struct shared_memory memory;

    TRY(shared_memory_create(&memory, segment_bytes()));
    return enter(&memory);
}

static int compare_process(const void *process, const void *mailbox)
{
    return *(const int *)process - ((const struct mailbox *)mailbox)->process;
}

int segment_rank_of(int process)
{
    /* In a segment that nobody shares, the other mailboxes are blank. */
    if (process == job.rank)
        return job.local_rank;

    struct mailbox *found = bsearch(&process, mailboxes, (size_t)job.local_size, sizeof *mailboxes, compare_process);

    return (int)(found - mailboxes);
}

int segment_cpu_count(void)
{
    int cpus = 0;

    /* Every new communicator asks, and most words are empty. */
    for (size_t word = 0; word < COUNT_OF(segment->cpus); word++)
        if (LOAD(segment->cpus[word]))
            cpus += __builtin_popcountll(LOAD(segment->cpus[word]));
    return cpus;
}

bool node_is_oversubscribed(void)
{
    bool machine_oversubscribed = job.node_count > 1 && job.machine_size > get_nprocs();

    return machine_oversubscribed || job.local_size > MIN(segment_cpu_count(), segment->cpu_quota);
}
