/* What the engine has in hand. Every part of it notes its work here, and p2p/progress acts on that. */
#pragma once

#include "base/list.h"
#include "p2p/core/wakeup.h"

extern struct progress {
    /* There is a busy link, an undecided rendezvous, a task, or a receive that the fabric matches. */
    bool has_deferred;
    bool on_progress_thread; /* Godwit's own thread holds the lock */
    bool offloaded;          /* it polls on a core of its own */
    bool oversubscribed;
    atomic_int waiters;                    /* application threads inside a wait; changed under the lock */
    atomic_int collectives;                /* nonblocking ones under way; changed under the lock */
    atomic_uint deferred_passes;           /* a count that the progress thread reads */
    unsigned published;                    /* the enum work that peers last had word of */
    size_t transfers;                      /* long messages that have begun at this end, and not yet finished */
    uint64_t active_messages_served;       /* one-sided operations, whose origins wait for nobody else */
    uint64_t frames_sent, frames_received; /* nothing is in flight when a job has received as many as it has sent */
    struct list tasks, application_tasks;
} progress;

static inline void progress_note_deferred(void)
{
    progress.has_deferred = true;
    wakeup_announce();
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
