/* Independent progress over a network. No peer can ring the progress thread from another node, so it watches the
 * descriptors itself. That costs nothing while they are quiet. When it is woken for traffic that the application is
 * there to take, or that could have waited, it looks away for a while, so busy traffic wakes it only every few
 * milliseconds. The application makes no system call for any of this. */
#include "base/clock.h"
#include "base/lock.h"
#include "p2p/core/alarm.h"
#include "p2p/progress/progress.h"
#include "p2p/progress/thread.h"
#include "p2p/wire/coalesce.h"

#include <poll.h>

enum {
    PAUSE_LEAST = MILLISECOND,
    PAUSE_MOST = 4 * MILLISECOND,
    /* Even a rank with no work of its own answers calls and cancels, once they have waited this long. */
    NEGLECT_LIMIT = 100 * MILLISECOND,
    COLLECTIVE_TICK = 2 * MILLISECOND,
};

static int alarm_descriptor;

int progress_thread_prepare_watch(void)
{
    return alarm_open(&alarm_descriptor);
}

/* Something that the application does as a rule, and counts. */
struct duty {
    unsigned count;
    int64_t seen_since;
};

/* How long the progress thread has known the count to stand still. */
static int64_t neglect(struct duty *duty, unsigned count, int64_t now)
{
    if (!duty->seen_since || count != duty->count)
        *duty = (struct duty){count, now};
    return now - duty->seen_since;
}

static int64_t neglect_of_polls(int64_t now)
{
    static struct duty polls;

    return neglect(&polls, transport_polls(), now);
}

static int64_t neglect_of_deferred(int64_t now)
{
    static struct duty has_deferred;

    return neglect(&has_deferred, LOAD(progress.deferred_passes), now);
}

/* A call that holds the lock is mostly about to poll. But many never do, and a program may loop in those. */
static bool application_will_act(int64_t neglected)
{
    return presence_attended() || (lock_held_by_favoured() && neglected < PAUSE_LEAST);
}

/* When the alarm has gone off. It sets the next one. */
static bool duty_is_due(int64_t now)
{
    int64_t deadline = atomic_load(&coalescing.deadline);
    bool due = deadline && deadline <= now;

    if (presence_work() & WORK_READY) {
        due |= !application_will_act(neglect_of_deferred(now));
        alarm_set(now + PAUSE_LEAST);
    }
    if (deadline > now)
        alarm_set(deadline);
    /* The rank that waits for a collective may be on another node, and then nobody here would ring. */
    if (atomic_load(&progress.collectives) && transport_has_node_peers()) {
        alarm_set(now + COLLECTIVE_TICK);
        presence_wake_absent();
        due |= !application_will_act(neglect_of_polls(now)) && presence_has_urgent_work();
    }
    return due;
}

/* The network has something. True if the application is not about to take it, and it matters. */
static bool traffic_needs_thread(int64_t now)
{
    int64_t neglected = neglect_of_polls(now);

    return !application_will_act(neglected) &&
           (presence_work() || neglected > NEGLECT_LIMIT || transport_descriptor_is_forced());
}

void *progress_thread_watch(void *unused)
{
    enum { DOORBELL, ALARM, TRAFFIC, WATCHED };
    int64_t pause = PAUSE_LEAST, resume_at = 0;

    while (!progress_thread_stopping()) {
        int64_t rest = resume_at - clock_now();
        struct timespec limit = clock_span(rest);
        struct pollfd watched[WATCHED] = {{.fd = presence_thread_socket(), .events = POLLIN},
                                          {.fd = alarm_descriptor, .events = POLLIN},
                                          {.fd = rest > 0 ? -1 : transport_descriptor(), .events = POLLIN}};

        ppoll(watched, WATCHED, rest > 0 ? &limit : NULL, NULL);

        int64_t now = clock_now();
        bool woken = watched[DOORBELL].revents && presence_thread_woken(), traffic = watched[TRAFFIC].revents;
        bool alarmed = watched[ALARM].revents && alarm_take() && duty_is_due(now);
        bool was_forced = transport_descriptor_is_forced();
        bool worthwhile = (woken || alarmed || (traffic && traffic_needs_thread(now))) && progress_thread_visit();

        /* What made the descriptor readable may have been no traffic at all. */
        worthwhile |= was_forced && !transport_descriptor_is_forced();
        if (woken)
            presence_thread_idle();
        if (traffic && !worthwhile) {
            pause = now - resume_at < pause ? MIN(2 * pause, PAUSE_MOST) : PAUSE_LEAST;
            resume_at = now + pause;
        }
    }
    return unused;
}
