/* Windows. Each rank reaches another's memory in one of two ways, fixed for the window's life:
 *
 *   mapped     its own memory, and its neighbours' in an allocated window: by loads, stores and atomics (update.h)
 *   unmapped   any other: by an active message (active_message.h), which the target's server carries out (server.h)
 *
 * Some operations on unmapped memory need no server, where the route can reach it by itself (remote.h).
 * All meet in the target's lock block, which holds its lock (lock.h) and makes accumulates atomic. */
#pragma once

#include "comm/comm.h"
#include "p2p/progress/wait.h"

enum flavor { FLAVOR_CREATE, FLAVOR_ALLOCATE, FLAVOR_SHARED, FLAVOR_DYNAMIC };
enum lock_kind { LOCK_NONE, LOCK_SHARED, LOCK_EXCLUSIVE };
enum access_epoch { ACCESS_NONE, ACCESS_FENCE, ACCESS_START, ACCESS_LOCKS, ACCESS_LOCK_ALL };

/* How a lock was granted. */
enum grant { GRANT_NONE, GRANT_IN_ORDER, GRANT_EVEN_BYPASS, GRANT_ODD_BYPASS };

struct claim {
    enum lock_kind kind;
    enum grant grant;
};

/* An entry of a lock's queue. Each lock has one for each rank of the window. Only those of ranks that have had to wait
 * are ever touched. */
struct waiter {
    int next;
    uint8_t kind;
    _Atomic uint8_t grant;
};

struct chain {
    int first, last;
};

/* Those who wait for a lock; see lock.c. */
struct lock_queue {
    atomic_uint latch;
    struct chain waiting;
    unsigned writers; /* that wait */
    unsigned overtakers, round;
    bool is_open;                /* the bypass */
    int64_t round_began, opened; /* times */
    int64_t stood_open;          /* how long the bypass last did, in nanoseconds */
};

/* One for each rank that shares the window's mapping, at its start. All zeros at first. */
struct lock_block {
    _Alignas(SHARING_DISTANCE) _Atomic uint64_t lock;
    struct lock_queue queue;
    bool has_flags; /* they are exposed */
    _Alignas(SHARING_DISTANCE) atomic_uint gate;

    /* About the rank as an origin. */
    _Alignas(SHARING_DISTANCE) atomic_uint touching; /* 1 + the rank on whose memory it is doing an atomic, or 0 */
    int rank;
};

/* What this rank knows of one other, or of itself. One that is not a neighbour is made on first use. */
struct peer {
    bool mapped;
    bool open; /* MPI_Win_lock or MPI_Win_start has named it */
    int rank;
    char *base; /* this and the next five are set for a neighbour only */
    int64_t size, unit;
    struct lock_block *lock_block;
    struct waiter *waiters;
    _Atomic uint8_t *flags; /* see lock.h */
    struct window *window;

    /* As a target. */
    enum lock_kind lock;          /* that this rank holds, or has asked for */
    bool lock_unsent;             /* the claim will ride on the next operation */
    bool lock_unconfirmed;        /* the target may be keeping the operations until it can grant the lock */
    unsigned lock_requests;       /* so far */
    size_t unconfirmed_load;      /* how much those are */
    struct list pending_ops;      /* oldest first */
    struct list unflushed;        /* on the window's list of those with active messages that no answer will cover */
    struct list locked;           /* on the window's list */
    void *locker;                 /* the thread that asked for the lock */
    bool is_flagged;              /* it holds the lock by its flag */
    bool is_reserved;             /* a thread is in a sequence of remote accesses that others must not join */
    uint8_t summary;              /* the target's, as last read */
    int remote_accesses;          /* under way */
    int remote_updates;           /* under this lock */
    struct claim held;            /* on a neighbour's lock */
    struct reminder bypass_retry; /* for a shared claim that waits behind a writer */

    /* As an origin. */
    struct claim claim;
    struct list claiming;  /* on the window's list, while that claim waits */
    bool wants_bypass;     /* it has asked to overtake a writer */
    int moving;            /* its puts and gets whose data is on its way into or out of the window */
    int fault;             /* for its next answer */
    struct list parked;    /* its active messages that must wait, oldest first */
    struct list resumable; /* on the window's list of those whose active messages may be able to go on */
};

struct window {
    struct object object;
    int size;      /* in ranks */
    bool all_open; /* the access epoch covers every rank */
    bool accessed; /* since the last fence */
    int until_test;
    struct peer **peers; /* by rank */
    struct peer *self;
    /* A duplicate with no handle. It carries the messages, and keeps the name, hints, attributes and error handler. */
    struct comm *comm;
    enum flavor flavor;
    int attribute_unit; /* MPI_WIN_DISP_UNIT points at an int */

    /* mapping.c */
    struct lock_block *lock_blocks;
    int lock_block_count;
    size_t mapped_bytes; /* from `lock_blocks` on; 0 if they come from the heap */

    /* remote.c */
    struct remote_window *remotes; /* by rank; NULL if none is exposed */
    struct exposure exposure, flags_exposure;

    /* regions.c */
    struct region *regions;

    /* epoch.c */
    enum access_epoch access;
    bool unchecked; /* MPI_Win_lock_all takes no locks */
    int lock_count;
    int *started, started_count; /* ranks */
    bool exposed;
    int completions_due;
    struct list locked; /* all that MPI_Win_lock_all has reached, or else the latest that each thread has asked for */

    /* origin.c */
    struct list pending_ops, unflushed;
    uint64_t pending_begun;
    size_t load;
    int accesses_since_flush; /* up to 2 */
    bool flushes_each;        /* the last flush followed a single operation */
    int fault, fault_rank;    /* for the next synchronization */

    /* server.c */
    struct request *standing;
    struct active_message *inbox;
    struct task task;
    bool arrived, woken;
    bool busy;                    /* it is serving, or its task is queued: it will see those two */
    int serving;                  /* the server's sends and receives under way, other than the standing one */
    struct list readers, writers; /* origins whose claims wait, oldest first */
    struct list resumable;
    struct link *replying; /* it holds replies that have yet to be pushed */
};

extern struct table window_table;

/* What a rank brings to a new window. */
struct window_plan {
    enum flavor flavor;
    void *base; /* for FLAVOR_CREATE */
    int64_t size, unit;
    size_t alignment; /* for allocated memory: 0, or a power of two */
    bool spaced;      /* it need not follow that of the rank before */
};

/* Both are collective. The new window has one handle, and fatal errors. */
int window_create(struct comm *parent, const struct window_plan *plan, struct window **result);
int window_free(struct window *window);

struct peer *peer_new(struct window *window, int rank);

static inline struct peer *window_peer(struct window *window, int rank)
{
    return LIKELY(window->peers[rank]) ? window->peers[rank] : peer_new(window, rank);
}

/* For calls that have no need to wait: a program may repeat them until another rank has done something. */
INLINE void window_test_at_times(struct window *window)
{
    enum { CALLS_BETWEEN_TESTS = 64 };

    if (UNLIKELY(--window->until_test < 0)) {
        window->until_test = CALLS_BETWEEN_TESTS;
        progress_test();
    }
}
