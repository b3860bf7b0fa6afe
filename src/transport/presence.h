/* Who on the node is waiting, asleep or away, and how each is woken. No step costs more on a larger node, but for a
 * look at a bitmap.
 *
 * Sleep. A waiter sets `asleep`, polls once more and sleeps on that word. Whoever gives it something to do then looks
 * at the word, after a fence. Only a frame in a private ring has none, so its stamp may still be on its way: the waiter
 * allows time for that before its last poll. Were that time too short, the sleep's time limit would make up for it.
 * tests/model/sleep.pml checks this.
 *
 * Absence. A rank outside MPI pays nothing to be helped: it only leaves word of the work that it has. Whoever gives it
 * something urgent flags it in the node's bitmap. A rank that is held up looks at those that are flagged: it wakes the
 * progress thread of each absent one that could advance something now, and strikes off those that have nothing left.
 * tests/model/absence.pml checks this. */
#pragma once

#include "transport/route.h"

/* The node's ranks outnumber the cores that they can use. All of them get the same answer. */
bool node_is_oversubscribed(void);

/* Where a process of this node is bound. All of them get the same answer. */
struct place node_place(int process);

/* A CPU for a thread that polls, or -1 after saying once for the node that there is none. */
int node_spare_core(void);

/* Moves this thread to the CPU that an even spread of a crowded node's ranks gives it, and leaves it free to move
 * on. False if it is there already, or is bound. */
bool node_spread_self(void);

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

INLINE void presence_set_work(unsigned work)
{
    STORE(own_mailbox->work, work);
}

/* After publishing WORK_READY. */
void presence_flag_self(void);

/* Routes that have had an urgent frame since they were last flagged. That takes a fence, so it is done for all at once:
 * before this process leaves the engine, and when it is held up. */
extern struct route *urged_routes;
void presence_flag_urged(void);

/* Asks the peer to poll, whatever work it has. */
void route_wake(struct route *route);

/* These take local ranks. The reader always answers, after its next poll. */
void presence_ask_for_room(int reader);
void presence_recall_ring(int writer);
void presence_recall_bodies(int holder);
void presence_serve_wake_requests(void);

/* Ends the owner's sleep. A fence must lie between this and what it is to find. */
void presence_wake(struct mailbox *mailbox);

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

/* Returns how many ranks it looked at. */
int presence_wake_absent(void);

/* A progress thread is woken only while it is idle, by a peer or by its own process. */
void presence_thread_idle(void);
void presence_thread_sleep(void);
void presence_wake_own_thread(void);

/* A progress thread that watches a network polls this in place of sleeping, and asks whenever it is readable. */
int presence_thread_socket(void);
bool presence_thread_woken(void);
