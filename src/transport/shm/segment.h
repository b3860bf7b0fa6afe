/* The node's shared segment. Only the pages that are used take memory.
 *
 *   header | who may need help | mailboxes | their sets | a home for each rank | boot_settle's archive
 *
 * What any rank may look at is compact, so that it costs few page tables. A home has pages of its own, which its rank
 * touches first, so that they lie on its NUMA node:
 *
 *   beacon | binding, counts, flags | pair rings that it writes | its pool | private rings that it reads | spare body
 *
 * The larger the node, the shorter the rings and the pool, so that a rank's memory stays about the same. */
#pragma once

#include "boot/machine.h"
#include "transport/shm/doorbell.h"
#include "transport/shm/rank_set.h"
#include "transport/shm/ring.h"

#include <sched.h>
#include <sys/types.h>

struct mailbox {
    /* Read by every sender after each frame, and by the owner at each poll; rarely written. */
    _Alignas(SHARING_DISTANCE) struct doorbell asleep;
    atomic_uint wake_requests;
    atomic_uint offered_rings; /* private ones that any writer may take, a bit for each */
    atomic_bool closed;
    int process;
    pid_t pid;
    struct place place; /* see places.c */
    /* A word of the owner's private memory, by which a peer checks that `pid` names the owner for it too. */
    uint64_t token, token_address;

    /* Written by the owner at each wait, and read by peers that are held up. See presence.h. */
    _Alignas(SHARING_DISTANCE) atomic_uint attending;
    atomic_uint work;
    struct doorbell progress_thread;
    _Atomic int64_t tested_at;

    _Alignas(SHARING_DISTANCE) atomic_bool spare_is_taken; /* see pool.h */
};

/* The sets of ranks that each mailbox has. */
enum mailbox_set {
    SET_ANNOUNCED, /* may have a frame for the owner in their pair ring */
    SET_BLOCKED,   /* want to hear when the owner has polled */
    SET_URGING,    /* may have an urgent frame that the owner has not read */
    SET_RECALLING, /* want their private ring back from the owner */
    MAILBOX_SETS
};

/* A page to itself, out of the prefetchers' way. Its owner writes `count` after reading each body, for writers to
 * time a fetch of. They read `beside` first, so that they do not time the page tables too. */
struct beacon {
    _Alignas(PAGE_BYTES) atomic_uint beside;
    _Alignas(PAGE_BYTES / 2) atomic_uint count;
};

struct segment {
    atomic_uint joined, places;
    atomic_flag offload_refusal_told;
    int cpu_quota;
    _Atomic uint64_t cpus[CPU_LIMIT / 64]; /* where any of the ranks may run */
    struct {
        _Alignas(SHARING_DISTANCE) rank_word ranks;
    } may_need_help[]; /* a set, whose words are apart since every rank writes it */
};

/* The same in every process. Offsets are from the start of a home. */
extern struct geometry {
    int set_words;
    uint32_t pair_cells, private_cells, pool_bytes;
    size_t set_bytes, private_ring_bytes, home_bytes;
    size_t binding_at, consumed_at, urgent_at, recycled_at, pair_rings_at, pool_at, private_rings_at, spare_at;
    size_t mailboxes_at, sets_at, homes_at, archive_at; /* these are from the start of the segment */
} geometry;

extern struct segment *segment;
extern struct mailbox *mailboxes, *own_mailbox; /* by local rank, which is the order of their processes */

/* Maps the segment, and fills in this process's mailbox. Those of the others are ready after the wait. */
int segment_open(void);
void segment_await_others(void);

/* The same with a segment that nobody shares, which segment_open replaces. */
int segment_open_alone(void);

/* The local rank of a process on this node. */
int segment_rank_of(int process);

/* How many CPUs the node's ranks may run on, all together. */
int segment_cpu_count(void);

static inline bool segment_has_rank_on(int cpu)
{
    return LOAD(segment->cpus[cpu / 64]) >> cpu % 64 & 1;
}

static inline void *segment_at(size_t offset)
{
    return (char *)segment + offset;
}

static inline uint32_t segment_line_of(const void *place)
{
    return (uint32_t)((size_t)((const char *)place - (const char *)segment) / CACHE_LINE);
}

static inline rank_word *mailbox_set(int owner, enum mailbox_set set)
{
    return segment_at(geometry.sets_at + ((size_t)owner * MAILBOX_SETS + set) * geometry.set_bytes);
}

static inline void *home_at(int rank, size_t offset)
{
    return segment_at(geometry.homes_at + (size_t)rank * geometry.home_bytes + offset);
}

static inline struct beacon *beacon_of(int reader)
{
    return home_at(reader, 0);
}

/* As it was when the rank joined. */
static inline struct binding *binding_of(int rank)
{
    return home_at(rank, geometry.binding_at);
}

/* How many of the writer's frames the reader is done with. */
static inline atomic_uint *frames_consumed(int writer, int reader)
{
    return (atomic_uint *)home_at(reader, geometry.consumed_at) + writer;
}

/* How many frames there are up to the last one that asks the reader to act. */
static inline atomic_uint *frames_to_urgent(int writer, int reader)
{
    return (atomic_uint *)home_at(writer, geometry.urgent_at) + reader;
}

/* For each block of the owner's pool: a recycled body begins there, and has not been released. */
static inline atomic_bool *recycled_flags(int owner)
{
    return home_at(owner, geometry.recycled_at);
}

static inline struct cell *pair_ring(int writer, int reader)
{
    return (struct cell *)home_at(writer, geometry.pair_rings_at) + (size_t)reader * geometry.pair_cells;
}

static inline struct cell *private_ring(int reader, int ring)
{
    return home_at(reader, geometry.private_rings_at + (size_t)ring * geometry.private_ring_bytes);
}

static inline uint8_t *spare_body(int reader)
{
    return home_at(reader, geometry.spare_at);
}
