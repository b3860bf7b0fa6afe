/* Waiting and testing. A wait spins, yields, then sleeps; meanwhile it wakes the progress threads of absent peers. */
#pragma once

#include "base/lock.h"
#include "p2p/core/request.h"
#include "p2p/progress/progress.h"
#include "p2p/wire/coalesce.h"

enum { TURNS_BETWEEN_REVIEWS = 128 };

/* What a wait is for, if it is for one thing. Only the hang report looks at it. */
struct subject {
    const struct request *request;
    const struct envelope *probed;
};

struct wait {
    int turns; /* until the next review */
    bool advanced;
    bool ready_to_sleep;
    bool core_is_taken;                 /* a yield has cost a whole time slice */
    int64_t quiet_since, wake_peers_at; /* 0 until the first review, so that a short wait reads no clock */
    int64_t sleep_at;
    struct subject subject;
};

/* Called now and then by a thread that is held up; with no `wait` by one that tests. */
extern void (*wait_observer)(const struct wait *wait, int64_t now);

/* Work for a thread that waits or tests, once its time has come. The node is an empty list unless it is set. */
struct reminder {
    struct list node;
    int64_t time;
    void (*run)(struct reminder *reminder);
};

extern struct list reminders;

void reminder_set(struct reminder *reminder, void (*run)(struct reminder *), int64_t time);

void wait_review(struct wait *wait);

/* While this is off, no waiter looks at the transports without the lock, so that they may be replaced. Each then hears
 * of a frame only at its next look. Turn it off only while nobody waits. */
void waits_watch_transports(bool on);

INLINE void waiter_arrive(void)
{
    STORE(progress.waiters, LOAD(progress.waiters) + 1);
    presence_attend(true);
}

INLINE void waiter_depart(void)
{
    int waiters = LOAD(progress.waiters) - 1;

    STORE(progress.waiters, waiters);
    /* This thread may have been the one that watched for the others. */
    wakeup_announce();
    presence_attend(waiters || progress.offloaded);
}

INLINE struct wait wait_begin(void)
{
    waiter_arrive();
    return (struct wait){.turns = UNLIKELY(progress.oversubscribed || lock_contested()) ? 1 : TURNS_BETWEEN_REVIEWS};
}

INLINE void wait_turn(struct wait *wait)
{
    if (UNLIKELY(--wait->turns < 0))
        wait_review(wait);
    if (progress_poll())
        wait->advanced = true;
}

INLINE void wait_end(const struct wait *wait)
{
    if (UNLIKELY(wait->ready_to_sleep))
        presence_wake_self();
    waiter_depart();
}

/* The condition is evaluated under the lock, after every turn. A field of the subject may follow it. */
#define WAIT_UNTIL(condition, ...) \
    do { \
        coalesce_end_bursts(); \
        if (!(condition)) { \
            struct wait wait_ = wait_begin(); \
            wait_.subject = (struct subject){__VA_ARGS__}; \
            do \
                wait_turn(&wait_); \
            while (!(condition)); \
            wait_end(&wait_); \
        } \
    } while (0)

INLINE void wait_for_request(const struct request *request)
{
    WAIT_UNTIL(request->state != REQUEST_ACTIVE, .request = request);
}

/* The one turn of a test or a probe that does not block. False if nothing advanced. */
bool progress_test(void);
