/* Who on the node is waiting, asleep or away, and how each is woken.
 *
 * Sleep. A waiter sets `asleep`, runs a heavy fence, polls once more and sleeps on that word. Whoever gives it
 * something to do, a frame or room in a ring, then looks at the word with no fence of its own. Where membarrier is
 * refused, both sides use ordinary fences. tests/model/sleep.pml checks this.
 *
 * Absence. A rank outside MPI pays nothing to be helped: it only leaves word of the work that it has. A rank that is
 * held up looks over the node, and wakes the progress thread of each absent rank that could advance something now. */
#pragma once

#include "transport/route.h"

/* The node's ranks outnumber the cores that they can use. All of them get the same answer. */
bool node_is_oversubscribed(void);

/* A CPU for a thread that polls, or -1 after saying once for the node that there is none. */
int node_spare_core(void);

enum work {
    WORK_EXPECTED = 1, /* operations that an urgent frame could advance */
    WORK_READY = 2,    /* something that could advance with no frame at all */
};

/* In a job with a network. See shm/doorbell.h. */
int presence_open_sockets(void);

/* A thread of this process is waiting in MPI, and so acts on frames by itself. */
INLINE void presence_attend(bool attending)
{
    STORE(own_mailbox->attending, attending);
}

/* A rank that tests in a loop is as good as waiting, for a short while after each test. */
static inline void presence_note_test(int64_t now)
{
    STORE(own_mailbox->tested_at, now);
}

bool route_attended(const struct route *route);

/* `blocked`: some route had no room. Say so before calling route_await_room. */
INLINE void presence_set_blocked(bool blocked)
{
    STORE(own_mailbox->blocked, blocked);
}

INLINE void presence_set_work(unsigned work)
{
    STORE(own_mailbox->work, work);
}

/* Asks the peer to poll, whatever work it has. */
void route_wake(struct route *route);

void presence_ask_for_room(struct mailbox *reader);
void presence_serve_wake_requests(void);

/* From here on an arrival ends a sleep. Poll once more before sleeping. */
void presence_prepare_sleep(void);
/* False if the time ran out and nothing came, in which case it may be called again. */
bool presence_sleep(int64_t limit);
void presence_wake_self(void);

/* The rest need no lock. */

/* A poll would find something. */
bool presence_has_mail(void);

/* A poll would advance some operation of this process. */
bool presence_has_work(void);
bool presence_has_urgent_work(void);

bool presence_attended(void);

static inline unsigned presence_work(void)
{
    return LOAD(own_mailbox->work);
}

void presence_wake_absent(void);

/* A progress thread is woken only while it is idle, by a peer or by its own process. */
void presence_thread_idle(void);
void presence_thread_sleep(void);
void presence_wake_own_thread(void);

/* A progress thread that watches a network polls this in place of sleeping, and asks whenever it is readable. */
int presence_thread_socket(void);
bool presence_thread_woken(void);
