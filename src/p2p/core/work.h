/* What the engine has in hand. Every part of it notes its work here, and p2p/progress acts on that. */
#pragma once

#include "base/list.h"
#include "p2p/core/news.h"

extern struct progress {
    /* Something may wait for more than a frame: a busy link, an undecided rendezvous, a task, or an offloaded receive.
     */
    bool chores;
    bool on_helper; /* Godwit's own thread holds the lock */
    bool offloaded; /* it polls on a core of its own */
    bool crowded;
    atomic_int waiters;                    /* application threads inside a wait; changed under the lock */
    atomic_int collectives;                /* nonblocking ones under way; changed under the lock */
    atomic_uint chore_passes;              /* a count that the helper reads */
    unsigned published;                    /* the enum work that peers last had word of */
    size_t transfers;                      /* long messages that have begun at this end, and not yet finished */
    uint64_t orders_served;                /* one-sided operations, whose origins wait for nobody else */
    uint64_t frames_sent, frames_received; /* nothing is in flight when a job has received as many as it has sent */
    struct list tasks, application_tasks;
} progress;

static inline void progress_note_chore(void)
{
    progress.chores = true;
    news_announce();
}

/* A nonblocking collective has begun. */
void progress_note_collective(void);

/* Work for the next turn. It runs outside any frame's handler, so it may send and receive. */
struct task {
    struct list node;
    void (*run)(struct task *task);
};

void task_queue(struct task *task);

/* A task that calls a user's code is not part of a turn. Waits and tests run it, between turns. */
void task_queue_for_application(struct task *task);

/* False if there was none. */
bool tasks_run(struct list *queue);
