/* Events for tools. One happens deep in the engine, perhaps on the progress thread, where no user's code may run; so it
 * is only recorded there, and a later wait or test of the application's hands the records over. None is on a fast
 * path. */
#pragma once

#include "p2p/core/work.h"

enum event_kind { EVENT_UNEXPECTED, EVENT_CONNECTION, EVENT_THROTTLE, EVENT_KINDS };
enum { EVENT_VALUES = 3, EVENT_BACKLOG = 1 << 16 };

struct event {
    struct list node;
    enum event_kind kind;
    uint64_t serial;
    int64_t time, values[EVENT_VALUES];
};

extern struct events {
    int listeners[EVENT_KINDS];
    uint64_t dropped[EVENT_KINDS]; /* since the backlog was full */
    uint64_t recorded, taken;
    struct list backlog;
    void (*deliver)(void); /* set before there is a listener */
} events;

COLD void event_record(enum event_kind kind, int64_t first, int64_t second, int64_t third);

INLINE void event_raise(enum event_kind kind, int64_t first, int64_t second, int64_t third)
{
    if (UNLIKELY(events.listeners[kind]))
        event_record(kind, first, second, third);
}

/* The oldest, for the caller to free; or NULL. */
struct event *event_take(void);
