/* What a waiter does when polling has brought nothing. With several threads waiting, one watches the transports
 * and the others wait for a wakeup. */
#include "p2p/progress/wait.h"

#include "base/clock.h"
#include "base/stats.h"
#include "p2p/core/tally.h"
#include "p2p/progress/stall.h"
#include "p2p/protocol/loss.h"
#include "p2p/protocol/rendezvous.h"

#include <sched.h>

enum {
    YIELD_AFTER = 30 * MICROSECOND,
    /* Waking takes some 50 microseconds, which is about 1% of a wait this long. */
    SLEEP_AFTER = 5 * MILLISECOND,
    OVERSUBSCRIBED_SLEEP_AFTER = MILLISECOND,
    /* A peer that is away for less is not worth interrupting. On an oversubscribed node it may just lack a core. */
    WAKE_PEERS_AFTER = 20 * MICROSECOND,
    OVERSUBSCRIBED_WAKE_PEERS_AFTER = 200 * MICROSECOND,
    /* An absent rank can come by work at any time, and tell nobody; so even a sleeper looks again, ever more rarely. */
    WAKE_PEERS_AT_LEAST_EVERY = 32 * MILLISECOND,
    TIME_SLICE = MILLISECOND,
    UNLOCKED_SPINS = 32,
    TESTS_BETWEEN_REVIEWS = 16,
    YIELDS_BETWEEN_SPREADS_LEAST = 64,
    YIELDS_BETWEEN_SPREADS_MOST = 16384,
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

static int64_t wake_peers_delay(void)
{
    return progress.oversubscribed ? OVERSUBSCRIBED_WAKE_PEERS_AFTER : WAKE_PEERS_AFTER;
}

/* Beside a task that computes, a sleeper gets the core back when it is woken, and a yielder only after a slice. */
static int64_t sleep_delay(const struct wait *wait)
{
    if (wait->core_is_taken)
        return YIELD_AFTER / 2;
    return progress.oversubscribed ? OVERSUBSCRIBED_SLEEP_AFTER : SLEEP_AFTER;
}

static void wake_peers(const struct wait *wait, int64_t now)
{
    reminders_run(now);
    stall_review(wait, now);
    loss_review();
    progress_publish();
    rendezvous_press_cancels();
    stats.absence_checks += (uint64_t)presence_wake_absent();
    if (wait_observer)
        wait_observer(wait, now);
}

static void follow(const struct wait *wait, int64_t now)
{
    unsigned generation = wakeup_subscribe();

    lock_leave();
    for (int spin = 0; spin < UNLOCKED_SPINS && LOAD(wakeup.generation) == generation; spin++)
        sched_yield();
    wakeup_sleep(generation, wait->wake_peers_at - now);
    lock_enter();
}

static void spin_unlocked(unsigned generation)
{
    for (int spin = 0; spin < (progress.oversubscribed ? 1 : UNLOCKED_SPINS); spin++) {
        if (presence_has_mail() || LOAD(wakeup.generation) != generation)
            return;
        cpu_relax();
    }
    sched_yield();
}

static void watch(struct wait *wait, int64_t now)
{
    unsigned generation = wakeup_subscribe();

    watched = true;
    lock_leave();
    if (!wait->ready_to_sleep) {
        spin_unlocked(generation);
    } else if (presence_sleep(wait->wake_peers_at - now)) {
        /* Waking is slow, so first see whether more is coming. */
        wait->ready_to_sleep = false;
        wait->sleep_at = clock_now() + OVERSUBSCRIBED_SLEEP_AFTER;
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

/* Ranks that wake from a sleep land on few cores. The kernel is slow to part them, as each has always just run, and the
 * fullest core sets the pace. A rank that keeps being moved away probably has a rival there, so it tries less often. */
static void spread_now_and_then(bool core_is_taken)
{
    static int yields, interval = YIELDS_BETWEEN_SPREADS_LEAST;

    yields = core_is_taken ? 0 : yields + 1;
    if (yields < interval)
        return;
    yields = 0;
    interval = node_spread_self() ? MIN(2 * interval, YIELDS_BETWEEN_SPREADS_MOST)
                                  : MAX(interval / 2, YIELDS_BETWEEN_SPREADS_LEAST);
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
    } else if (progress.oversubscribed || now - wait->quiet_since > YIELD_AFTER) {
        sched_yield();
        transport_expect_frames();
        wait->core_is_taken |= clock_now() - now > TIME_SLICE;
        if (progress.oversubscribed)
            spread_now_and_then(wait->core_is_taken);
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
        wait->wake_peers_at =
            wait->quiet_since ? MIN(wait->wake_peers_at, now + wake_peers_delay()) : now + wake_peers_delay();
        wait->quiet_since = now;
        wait->sleep_at = now + sleep_delay(wait);
    }
    if (now >= wait->wake_peers_at) {
        wake_peers(wait, now);
        wait->wake_peers_at =
            now + MIN(MAX((now - wait->quiet_since) / 8, wake_peers_delay()), WAKE_PEERS_AT_LEAST_EVERY);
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
    static int64_t previous, wake_peers_at;
    static int skipped;
    int64_t now = clock_now();
    bool spinning = now - previous < WAKE_PEERS_AFTER;

    previous = now;
    if (!spinning || progress.oversubscribed)
        transport_look_everywhere();
    presence_note_test(now);
    if (now >= wake_peers_at) {
        wake_peers(NULL, now);
        wake_peers_at = now + wake_peers_delay();
    }
    if (spinning && !advanced && (progress.oversubscribed || lock_awaited() || tally.has_worker)) {
        lock_leave();
        sched_yield();
        lock_enter();
        previous = clock_now();
    }
    skipped = spinning && !progress.oversubscribed ? MIN(skipped + 1, TESTS_BETWEEN_REVIEWS) : 0;
    return skipped;
}

bool progress_test(void)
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
