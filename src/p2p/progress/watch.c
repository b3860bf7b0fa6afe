/* Independent progress over a network. No peer can ring the helper from another node, so it watches the descriptors
 * itself. That costs nothing while they are quiet. When it is woken for traffic that the application is there to
 * take, or that could have waited, it looks away for a while, so busy traffic wakes it only every few milliseconds.
 * The application makes no system call for any of this. */
#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/lock.h"
#include "p2p/progress/progress.h"
#include "p2p/progress/thread.h"
#include "p2p/wire/coalesce.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

enum {
    PAUSE_LEAST = MILLISECOND,
    PAUSE_MOST = 4 * MILLISECOND,
    /* Even a rank with no work of its own answers calls and cancels, once they have waited this long. */
    NEGLECT_LIMIT = 100 * MILLISECOND,
    COLLECTIVE_TICK = 2 * MILLISECOND,
};

static int alarm_timer = -1;
static _Atomic int64_t alarm_time; /* 0 if none is set */

int helper_open_alarm(void)
{
    atomic_store(&alarm_time, 0);
    alarm_timer = AVOIDING_STDIO(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    return alarm_timer >= 0 ? OK : FAIL(ERR_OTHER, "cannot make a timer: %s. Check ulimit -n.", strerror(errno));
}

void helper_close_alarm(void)
{
    if (alarm_timer >= 0)
        close(alarm_timer);
    alarm_timer = -1;
}

/* If two threads race here, the later time may win. That only delays: each alarm looks at every duty. */
void helper_set_alarm(int64_t time)
{
    int64_t set = atomic_load(&alarm_time);

    if (alarm_timer < 0 || (set && set <= time))
        return;
    atomic_store(&alarm_time, time);
    timerfd_settime(alarm_timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = clock_span(time)}, NULL);
}

/* Something that the application does as a rule, and counts. */
struct duty {
    unsigned count;
    int64_t seen_since;
};

/* How long the helper has known the count to stand still. */
static int64_t neglect(struct duty *duty, unsigned count, int64_t now)
{
    if (!duty->seen_since || count != duty->count)
        *duty = (struct duty){count, now};
    return now - duty->seen_since;
}

static int64_t neglect_of_polls(int64_t now)
{
    static struct duty polls;

    return neglect(&polls, LOAD(transports.network_polls), now);
}

static int64_t neglect_of_chores(int64_t now)
{
    static struct duty chores;

    return neglect(&chores, LOAD(progress.chore_passes), now);
}

/* A call that holds the lock is mostly about to poll. But many never do, and a program may loop in those. */
static bool application_will_act(int64_t neglected)
{
    return presence_attended() || (lock_held_by_favoured() && neglected < PAUSE_LEAST);
}

/* True if a visit is due. */
static bool take_alarm(int64_t now)
{
    uint64_t expiries;

    if (read(alarm_timer, &expiries, sizeof expiries) < 0)
        return false;
    atomic_store(&alarm_time, 0);

    int64_t deadline = atomic_load(&coalescing.deadline);
    bool due = deadline && deadline <= now;

    if (presence_work() & WORK_READY) {
        due |= !application_will_act(neglect_of_chores(now));
        helper_set_alarm(now + PAUSE_LEAST);
    }
    if (deadline > now)
        helper_set_alarm(deadline);
    /* The rank that waits for a collective may be on another node, and then nobody here would ring. */
    if (atomic_load(&progress.collectives) && transports.shared_memory_peers) {
        helper_set_alarm(now + COLLECTIVE_TICK);
        presence_ring_absent();
        due |= !application_will_act(neglect_of_polls(now)) && presence_has_urgent_work();
    }
    return due;
}

/* The network has something. True if the application is not about to take it, and it matters. */
static bool traffic_needs_helper(int64_t now)
{
    int64_t neglected = neglect_of_polls(now);

    return !application_will_act(neglected) && (presence_work() || neglected > NEGLECT_LIMIT);
}

void *helper_watch_network(void *unused)
{
    enum { BELL, ALARM, NETWORK, WATCHED };
    int64_t pause = PAUSE_LEAST, resume_at = 0;

    while (!helper_stopping()) {
        int64_t rest = resume_at - clock_now();
        struct timespec limit = clock_span(rest);
        struct pollfd watched[WATCHED] = {{.fd = presence_helper_socket(), .events = POLLIN},
                                          {.fd = alarm_timer, .events = POLLIN},
                                          {.fd = rest > 0 ? -1 : network->descriptor(), .events = POLLIN}};

        ppoll(watched, WATCHED, rest > 0 ? &limit : NULL, NULL);

        int64_t now = clock_now();
        bool rung = watched[BELL].revents && presence_helper_rung(), traffic = watched[NETWORK].revents;
        bool alarmed = watched[ALARM].revents && take_alarm(now);
        bool worthwhile = (rung || alarmed || (traffic && traffic_needs_helper(now))) && helper_visit();

        if (rung)
            presence_helper_idle();
        if (traffic && !worthwhile) {
            pause = now - resume_at < pause ? MIN(2 * pause, PAUSE_MOST) : PAUSE_LEAST;
            resume_at = now + pause;
        }
    }
    return unused;
}
