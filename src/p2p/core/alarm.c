#include "p2p/core/alarm.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

static int timer = -1;
static _Atomic int64_t set_for; /* 0 if it is not set */

int alarm_open(int *descriptor)
{
    atomic_store(&set_for, 0);
    *descriptor = timer = AVOIDING_STDIO(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    return timer >= 0 ? OK : FAIL(ERR_OTHER, "cannot make a timer: %s. Check ulimit -n.", strerror(errno));
}

void alarm_close(void)
{
    if (timer >= 0)
        close(timer);
    timer = -1;
}

/* If two threads race here, the later time may win. That only delays: each alarm looks at every duty. */
void alarm_set(int64_t time)
{
    int64_t earlier = atomic_load(&set_for);

    if (timer < 0 || (earlier && earlier <= time))
        return;
    atomic_store(&set_for, time);
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = clock_span(time)}, NULL);
}

bool alarm_take(void)
{
    uint64_t expiries;

    if (read(timer, &expiries, sizeof expiries) < 0)
        return false;
    atomic_store(&set_for, 0);
    return true;
}
