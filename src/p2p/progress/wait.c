/* What a waiter does when polling has brought nothing. With several threads waiting, one watches the transports
 * and the others follow the news. */
#include "p2p/progress/wait.h"

#include "base/clock.h"
#include "p2p/core/tally.h"
#include "p2p/progress/stall.h"
#include "p2p/protocol/loss.h"
#include "p2p/protocol/rendezvous.h"

#include <sched.h>

enum {
    YIELD_AFTER = 30 * MICROSECOND,
    /* Waking takes some 50 microseconds, which is about 1% of a wait this long. */
    SLEEP_AFTER = 5 * MILLISECOND,
    CROWDED_SLEEP_AFTER = MILLISECOND,
    /* A peer that is away for less is not worth interrupting. Among a crowd it may just have lost its turn. */
    PROD_AFTER = 20 * MICROSECOND,
    CROWDED_PROD_AFTER = 200 * MICROSECOND,
    /* An absent rank can come by work at any time, and tell nobody; so even a sleeper looks again, ever more rarely. */
    PROD_AT_LEAST_EVERY = 32 * MILLISECOND,
    TIME_SLICE = MILLISECOND,
    UNLOCKED_SPINS = 32,
    TESTS_BETWEEN_REVIEWS = 16,
};

/* Some thread has let go of the lock and watches the transports. */
static bool watched;

void (*wait_observer)(const struct wait *wait, int64_t now);

struct list reminders = LIST_INIT(reminders);

void reminder_set(struct reminder *reminder, void (*run)(struct reminder *), int64_t time)
{
    list_remove(&reminder->node);
    *reminder = (struct reminder){.time = time, run};
    list_append(&reminders, &reminder->node);
}

static void reminders_run(int64_t now)
{
    LIST_EACH (node, &reminders) {
        struct reminder *reminder = CONTAINER_OF(node, struct reminder, node);

        if (reminder->time <= now) {
            list_detach(node);
            reminder->run(reminder);
        }
    }
}

void waits_watch_transports(bool on)
{
    watched = !on;
}

static int64_t prod_delay(void)
{
    return progress.crowded ? CROWDED_PROD_AFTER : PROD_AFTER;
}

/* Beside a task that computes, a sleeper gets the core back when it is woken, and a yielder only after a slice. */
static int64_t sleep_delay(const struct wait *wait)
{
    if (wait->core_is_taken)
        return YIELD_AFTER / 2;
    return progress.crowded ? CROWDED_SLEEP_AFTER : SLEEP_AFTER;
}

static void prod(const struct wait *wait, int64_t now)
{
    reminders_run(now);
    stall_review(wait, now);
    loss_review();
    progress_publish();
    rendezvous_press_cancels();
    presence_ring_absent();
    if (wait_observer)
        wait_observer(wait, now);
}

static void follow(const struct wait *wait, int64_t now)
{
    unsigned edition = news_subscribe();

    lock_leave();
    for (int spin = 0; spin < UNLOCKED_SPINS && LOAD(news.edition) == edition; spin++)
        sched_yield();
    news_sleep(edition, wait->prod_at - now);
    lock_enter();
}

static void spin_unlocked(unsigned edition)
{
    for (int spin = 0; spin < (progress.crowded ? 1 : UNLOCKED_SPINS); spin++) {
        if (presence_has_mail() || LOAD(news.edition) != edition)
            return;
        cpu_relax();
    }
    sched_yield();
}

static void watch(struct wait *wait, int64_t now)
{
    unsigned edition = news_subscribe();

    watched = true;
    lock_leave();
    if (!wait->ready_to_sleep) {
        spin_unlocked(edition);
    } else if (presence_sleep(wait->prod_at - now)) {
        /* Going back to sleep interrupts every core of the node, so first see whether more is coming. */
        wait->ready_to_sleep = false;
        wait->sleep_at = clock_now() + CROWDED_SLEEP_AFTER;
    }
    lock_enter();
    watched = false;
}

/* Lets other threads in, although this one has work to go on with. */
static void give_way(void)
{
    lock_leave();
    if (lock_awaited())
        sched_yield();
    lock_enter();
}

static void pass_time(struct wait *wait, int64_t now)
{
    if (watched) {
        follow(wait, now);
    } else if (!wait->ready_to_sleep && now > wait->sleep_at && !(progress_publish() & WORK_READY)) {
        /* The next turn is the last look. */
        presence_prepare_sleep();
        wait->ready_to_sleep = true;
    } else if (wait->ready_to_sleep || lock_contested()) {
        watch(wait, now);
    } else if (progress.crowded || now - wait->quiet_since > YIELD_AFTER) {
        sched_yield();
        wait->core_is_taken |= clock_now() - now > TIME_SLICE;
    } else {
        cpu_relax();
        wait->turns = TURNS_BETWEEN_REVIEWS;
    }
}

/* The caller has just found its condition false, under the lock. */
OUT_OF_LINE void wait_review(struct wait *wait)
{
    if (!list_empty(&progress.application_tasks)) {
        /* A user's operator may take its time, so other threads and the peers must not count on this one. */
        waiter_depart();
        tasks_run(&progress.application_tasks);
        waiter_arrive();
        wait->advanced = true;
    }

    int64_t now = clock_now();

    if (!wait->quiet_since || wait->advanced) {
        wait->prod_at = wait->quiet_since ? MIN(wait->prod_at, now + prod_delay()) : now + prod_delay();
        wait->quiet_since = now;
        wait->sleep_at = now + sleep_delay(wait);
    }
    if (now >= wait->prod_at) {
        prod(wait, now);
        wait->prod_at = now + MIN(MAX((now - wait->quiet_since) / 8, prod_delay()), PROD_AT_LEAST_EVERY);
    }
    wait->turns = 0;
    if (!wait->advanced) {
        pass_time(wait, now);
        transport_look_everywhere();
        return;
    }
    if (wait->ready_to_sleep)
        presence_wake_self();
    wait->ready_to_sleep = wait->advanced = false;
    if (lock_contested())
        give_way();
}

static OUT_OF_LINE int review_tests(bool advanced)
{
    static int64_t previous, prod_at;
    static int skipped;
    int64_t now = clock_now();
    bool spinning = now - previous < PROD_AFTER;

    previous = now;
    if (!spinning || progress.crowded)
        transport_look_everywhere();
    presence_note_test(now);
    if (now >= prod_at) {
        prod(NULL, now);
        prod_at = now + prod_delay();
    }
    if (spinning && !advanced && (progress.crowded || lock_awaited() || tally.has_worker)) {
        lock_leave();
        sched_yield();
        lock_enter();
        previous = clock_now();
    }
    skipped = spinning && !progress.crowded ? MIN(skipped + 1, TESTS_BETWEEN_REVIEWS) : 0;
    return skipped;
}

bool wait_glance(void)
{
    static int until_review;

    coalesce_end_bursts();

    bool advanced = progress_poll();

    if (UNLIKELY(!list_empty(&progress.application_tasks))) {
        tasks_run(&progress.application_tasks);
        advanced = true;
    }
    if (UNLIKELY(advanced || --until_review < 0))
        until_review = review_tests(advanced);
    return advanced;
}
