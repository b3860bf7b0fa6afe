/* Sleeping on a word. These work across processes too, and a wait may return for no reason. */
#pragma once

#include "base/clock.h"

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { FOREVER = -1 };

/* Sleeps while the word holds `value`, for at most that many nanoseconds. */
static inline void futex_wait(atomic_uint *word, unsigned value, int64_t limit)
{
    struct timespec span = clock_span(limit);

    syscall(SYS_futex, word, FUTEX_WAIT, value, limit == FOREVER ? NULL : &span, NULL, 0);
}

static inline void futex_wake(atomic_uint *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}
