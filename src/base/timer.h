/* Timers that are descriptors, for a loop that polls. One is readable from its time until it is taken or set again. */
#pragma once

#include "base/clock.h"
#include "base/descriptor.h"

#include <sys/timerfd.h>
#include <unistd.h>

/* -1 with errno set, if it fails. */
static inline int timer_open(void)
{
    return AVOIDING_STDIO(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
}

static inline void timer_set(int timer, int64_t time)
{
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &(struct itimerspec){.it_value = clock_span(time)}, NULL);
}

static inline bool timer_take(int timer)
{
    return read(timer, &(uint64_t){0}, sizeof(uint64_t)) > 0;
}
