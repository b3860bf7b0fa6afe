/* One turn of the engine: take in frames, then do the chores. Waits, tests and the helper all call it. */
#pragma once

#include "p2p/core/news.h"
#include "p2p/match/queue.h"
#include "transport/presence.h"

extern struct progress {
    /* Something may wait for more than a frame: a busy link, an undecided transfer, a task, or a receive in the fabric.
     */
    bool chores;
    bool on_helper; /* Godwit's own thread holds the lock */
    bool offloaded; /* it polls on a core of its own */
    bool crowded;
    atomic_int waiters;       /* application threads inside a wait; changed under the lock */
    atomic_int collectives;   /* nonblocking ones under way; changed under the lock */
    size_t transfers;         /* offers made or matched, and not yet finished */
    atomic_uint chore_passes; /* a count that the helper reads */
    uint64_t orders_served;   /* one-sided operations, whose origins wait for nobody else */
    struct match_queue posted;
    struct list application_tasks;
} progress;

/* Work for the next turn. It runs outside any frame's handler, so it may send and receive. */
struct task {
    struct list node;
    void (*run)(struct task *task);
};

void task_queue(struct task *task);

/* A task that calls a user's code is not part of a turn. Waits and tests run it, between turns. */
void task_queue_for_application(struct task *task);
void tasks_run_for_application(void);

static inline void progress_note_chore(void)
{
    progress.chores = true;
    news_announce();
}

/* A nonblocking collective has begun. */
void progress_note_collective(void);

/* In receive.c. Naming it at each poll lets the compiler inline it there. */
frame_handler receive_frame;

bool progress_do_chores(void);
unsigned progress_publish_chores(void);

/* False if nothing advanced. */
INLINE bool progress_poll(void)
{
    bool advanced = transport_poll(receive_frame);

    return UNLIKELY(progress.chores) ? progress_do_chores() || advanced : advanced;
}

/* A receive in a slot is in no queue, but belongs to a collective. */
INLINE bool progress_expects_message(void)
{
    return !match_empty(&progress.posted) || LOAD(progress.collectives);
}

/* Leaves word of this process's work, for peers to see while it is away or asleep. Every call that begins or advances
 * an operation ends with this. */
INLINE unsigned progress_publish(void)
{
    unsigned work = progress_expects_message() || progress.transfers ? WORK_EXPECTED : 0;

    if (UNLIKELY(progress.chores))
        work |= progress_publish_chores();
    presence_set_work(work);
    return work;
}
