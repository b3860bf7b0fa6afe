#include "p2p/core/alarm.h"

#include "base/atomic.h"
#include "base/error.h"
#include "base/timer.h"

#include <errno.h>
#include <string.h>

static int timer = -1;
static _Atomic int64_t set_for; /* 0 if it is not set */

int alarm_open(int *descriptor)
{
    atomic_store(&set_for, 0);
    *descriptor = timer = timer_open();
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
    timer_set(timer, time);
}

bool alarm_take(void)
{
    if (!timer_take(timer))
        return false;
    atomic_store(&set_for, 0);
    fence_full();
    return true;
}
