#include "p2p/core/events.h"

#include "base/clock.h"
#include "base/memory.h"

struct events events = {.backlog = LIST_INIT(events.backlog)};

static bool delivery_queued;

static void deliver(struct task *task)
{
    (void)task;
    delivery_queued = false;
    events.deliver();
}

void event_record(enum event_kind kind, int64_t first, int64_t second, int64_t third)
{
    static struct task delivery = {.run = deliver};

    if (events.recorded - events.taken == EVENT_BACKLOG) {
        events.dropped[kind]++;
        return;
    }

    struct event *event = NEW(struct event);

    *event = (struct event){.kind = kind, events.recorded++, clock_now(), {first, second, third}};
    list_append(&events.backlog, &event->node);
    if (!delivery_queued)
        task_queue_for_application(&delivery);
    delivery_queued = true;
}

struct event *event_take(void)
{
    if (list_empty(&events.backlog))
        return NULL;

    struct event *event = CONTAINER_OF(events.backlog.next, struct event, node);

    list_remove(&event->node);
    events.taken++;
    return event;
}
