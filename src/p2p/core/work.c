#include "p2p/core/work.h"

#include "base/clock.h"
#include "p2p/core/alarm.h"
#include "transport/transport.h"

struct progress progress = {.tasks = LIST_INIT(progress.tasks),
                            .application_tasks = LIST_INIT(progress.application_tasks)};

void progress_note_collective(void)
{
    if (!transport_needs_watching() || !transport_has_node_peers()) {
        STORE(progress.collectives, LOAD(progress.collectives) + 1);
        return;
    }
    atomic_fetch_add(&progress.collectives, 1);
    alarm_set(clock_now() + MILLISECOND);
}

void task_queue(struct task *task)
{
    list_append(&progress.tasks, &task->node);
    progress_note_deferred();
}

void task_queue_for_application(struct task *task)
{
    list_append(&progress.application_tasks, &task->node);
    wakeup_announce();
}

bool tasks_run(struct list *queue)
{
    bool any = !list_empty(queue);

    while (!list_empty(queue)) {
        struct task *task = CONTAINER_OF(queue->next, struct task, node);

        list_remove(&task->node);
        task->run(task);
    }
    return any;
}
