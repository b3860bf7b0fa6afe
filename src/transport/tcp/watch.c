#include "transport/tcp/watch.h"

#include "base/descriptor.h"
#include "base/error.h"
#include "base/timer.h"
#include "transport/transport.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { TICK = 250 * MILLISECOND, EVENTS_AT_ONCE = 64 };

static int set = -1;
static struct epoll_event events[EVENTS_AT_ONCE]; /* those being served */
static int event_count;
static bool tick_asked;
static void (*on_tick)(void);

static void timer_ready(struct watch *timer)
{
    if (!timer_take(timer->descriptor))
        return;
    tick_asked = false;
    on_tick();
}

static struct watch timer = {.ready = timer_ready};

/* It is always readable, and takes the place of a suspended watch in the set. */
static struct watch stand_in = {.descriptor = -1};
static struct watch *suspended;

int watches_open(void (*tick)(void))
{
    on_tick = tick;
    set = AVOIDING_STDIO(epoll_create1(EPOLL_CLOEXEC));
    timer.descriptor = timer_open();
    if (set < 0 || timer.descriptor < 0)
        return FAIL(ERR_OTHER, "cannot watch the network: %s. Check ulimit -n.", strerror(errno));
    tick_asked = false;
    watch_add(&timer);
    return OK;
}

void watches_close(void)
{
    descriptor_close(&stand_in.descriptor);
    close(timer.descriptor);
    close(set);
}

int watches_descriptor(void)
{
    return set;
}

static void control(int operation, struct watch *watch, uint32_t wanted)
{
    if (epoll_ctl(set, operation, watch->descriptor, &(struct epoll_event){wanted, {.ptr = watch}}) != 0)
        error_fatal("cannot watch a socket: %s. Check fs.epoll.max_user_watches, and that the program closes only "
                    "its own descriptors.",
                    strerror(errno));
}

void watch_add(struct watch *watch)
{
    control(EPOLL_CTL_ADD, watch, EPOLLIN);
}

void watch_for_writing(struct watch *watch, bool wanted)
{
    control(EPOLL_CTL_MOD, watch, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void watch_remove(struct watch *watch)
{
    control(EPOLL_CTL_DEL, watch, 0);
    for (int at = 0; at < event_count; at++)
        if (events[at].data.ptr == watch)
            events[at].data.ptr = NULL;
}

void watch_suspend(struct watch *watch)
{
    if (stand_in.descriptor < 0)
        stand_in.descriptor = AVOIDING_STDIO(eventfd(1, EFD_CLOEXEC));
    if (stand_in.descriptor < 0)
        return;
    suspended = watch;
    STORE(transports.descriptor_is_forced, true);
    watch_add(&stand_in);
    control(EPOLL_CTL_DEL, watch, 0);
}

void watch_resume(void)
{
    if (LIKELY(!suspended))
        return;
    watch_add(suspended);
    control(EPOLL_CTL_DEL, &stand_in, 0);
    STORE(transports.descriptor_is_forced, false);
    suspended = NULL;
}

bool watches_serve(void)
{
    bool any = false;

    event_count = epoll_wait(set, events, EVENTS_AT_ONCE, 0);
    for (int at = 0; at < event_count; at++) {
        struct watch *watch = events[at].data.ptr;

        any |= watch != &stand_in;
        if (watch && watch != &stand_in)
            watch->ready(watch);
    }
    return any;
}

void watches_ask_for_tick(void)
{
    if (tick_asked)
        return;
    tick_asked = true;
    timer_set(timer.descriptor, clock_now() + TICK);
}
