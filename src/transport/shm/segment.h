/* The node's shared segment: a mailbox for each of its ranks. Only the pages that are used take memory. */
#pragma once

#include "transport/shm/doorbell.h"
#include "transport/shm/ring.h"

#include <sched.h>
#include <sys/types.h>

/* The first writers to prove busy get rings of their own. The rest share one, which bounds memory and polling. */
enum { SHARED_RING = 0, OWN_RINGS = 16 };

struct mailbox {
    /* Read by every sender after each frame, and by the owner at each poll; rarely written. */
    _Alignas(SHARING_DISTANCE) struct doorbell asleep;
    atomic_uint wake_requests;
    atomic_uint rings_taken;
    atomic_bool closed;
    int process;
    pid_t pid;
    /* A word of the owner's private memory, by which a peer checks that `pid` names the owner for it too. */
    uint64_t token, token_address;

    /* Written by the owner at each wait, and read by peers that are held up. See presence.h. */
    _Alignas(SHARING_DISTANCE) atomic_uint attending;
    atomic_uint work;
    atomic_uint blocked;
    struct doorbell progress_thread;
    _Atomic int64_t tested_at;

    struct ring rings[1 + OWN_RINGS];
};

struct segment {
    atomic_uint joined;
    atomic_uint fenced; /* some rank has no membarrier, so every sender fences */
    atomic_flag offload_refusal_told;
    int cpu_quota;
    _Atomic uint64_t cpus[CPU_LIMIT / 64]; /* where any of the ranks may run */
    struct mailbox mailboxes[];            /* in the order of their processes; then boot_settle's archive */
};

extern struct segment *segment;
extern struct mailbox *own_mailbox;

/* Maps the segment, and fills in this process's mailbox. Those of the others are ready after the wait. */
int segment_open(void);
void segment_await_others(void);

/* The same with a segment that nobody shares, which segment_open replaces. */
int segment_open_alone(void);

/* NULL if the process is not on this node. */
struct mailbox *segment_mailbox(int process);

/* How many CPUs the node's ranks may run on, all together. */
int segment_cpu_count(void);

static inline bool segment_has_rank_on(int cpu)
{
    return LOAD(segment->cpus[cpu / 64]) >> cpu % 64 & 1;
}
