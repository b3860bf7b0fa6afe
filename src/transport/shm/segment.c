#include "transport/shm/segment.h"

#include "base/error.h"
#include "base/futex.h"
#include "boot/boot.h"
#include "transport/presence.h"
#include "transport/shm/handover.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sysinfo.h>

struct segment *segment;
struct mailbox *own_mailbox;

static uint64_t token;

static size_t segment_bytes(void)
{
    return sizeof *segment + (size_t)job.local_size * sizeof *own_mailbox + boot_archive_bytes();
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
    own_mailbox = &segment->mailboxes[job.local_rank];
    return OK;
}

static void introduce_self(void)
{
    uint64_t cpus[COUNT_OF(segment->cpus)] = {0};

    if (getrandom(&token, sizeof token, GRND_NONBLOCK) == sizeof token)
        own_mailbox->token_address = (uintptr_t)&token;
    own_mailbox->token = token;
    own_mailbox->process = job.rank;
    own_mailbox->pid = getpid();
    sched_getaffinity(0, sizeof cpus, (cpu_set_t *)cpus);
    for (size_t word = 0; word < COUNT_OF(cpus); word++)
        if (cpus[word])
            atomic_fetch_or(&segment->cpus[word], cpus[word]);
    if (!fence_register(FENCE_PROCESSES))
        STORE(segment->fenced, 1);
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

struct mailbox *segment_mailbox(int process)
{
    /* Ranks are usually placed in blocks. Trying that first spares the page faults of a search. */
    int guess = job.local_rank + (process - job.rank);

    if (guess >= 0 && guess < job.local_size && segment->mailboxes[guess].process == process)
        return &segment->mailboxes[guess];
    return bsearch(&process, segment->mailboxes, (size_t)job.local_size, sizeof *own_mailbox, compare_process);
}

int segment_cpu_count(void)
{
    int cpus = 0;

    for (size_t word = 0; word < COUNT_OF(segment->cpus); word++)
        cpus += __builtin_popcountll(LOAD(segment->cpus[word]));
    return cpus;
}

bool node_is_oversubscribed(void)
{
    bool machine_oversubscribed = job.node_count > 1 && job.machine_size > get_nprocs();

    return machine_oversubscribed || job.local_size > MIN(segment_cpu_count(), segment->cpu_quota);
}
