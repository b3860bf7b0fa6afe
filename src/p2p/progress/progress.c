#include "p2p/progress/progress.h"

#include "base/clock.h"
#include "p2p/progress/thread.h"
#include "p2p/protocol/matcher.h"
#include "p2p/protocol/rendezvous.h"
#include "p2p/wire/outbox.h"

struct progress progress = {.posted = {.order = LIST_INIT(progress.posted.order)},
                            .application_tasks = LIST_INIT(progress.application_tasks)};

static struct list tasks = LIST_INIT(tasks);

void task_queue(struct task *task)
{
    list_append(&tasks, &task->node);
    progress_note_chore();
}

void task_queue_for_application(struct task *task)
{
    list_append(&progress.application_tasks, &task->node);
    news_announce();
}

static bool run_tasks(struct list *queue)
{
    bool any = !list_empty(queue);

    while (!list_empty(queue)) {
        struct task *task = CONTAINER_OF(queue->next, struct task, node);

        list_remove(&task->node);
        task->run(task);
    }
    return any;
}

void progress_note_collective(void)
{
    if (!transports.networked || !transports.shared_memory_peers) {
        STORE(progress.collectives, LOAD(progress.collectives) + 1);
        return;
    }
    atomic_fetch_add(&progress.collectives, 1);
    helper_set_alarm(clock_now() + MILLISECOND);
}

void tasks_run_for_application(void)
{
    run_tasks(&progress.application_tasks);
}

OUT_OF_LINE bool progress_do_chores(void)
{
    bool advanced = transfers_decide();

    STORE(progress.chore_passes, LOAD(progress.chore_passes) + 1);
    advanced |= outbox_flush();
    advanced |= run_tasks(&tasks);
    progress.chores = transfers_undecided() || outbox_busy() || !list_empty(&tasks) || fabric_matching.receives;
    if (!outbox_busy())
        presence_set_blocked(false);
    return advanced;
}

OUT_OF_LINE unsigned progress_publish_chores(void)
{
    bool ready = outbox_await_room() || transfers_undecided() || !list_empty(&tasks);

    /* On a network nobody else will see that this is ready. */
    if (ready && transports.networked && !LOAD(progress.waiters))
        helper_set_alarm(clock_now() + MILLISECOND);
    return (ready ? WORK_READY : 0) | (outbox_busy() || fabric_matching.receives ? WORK_EXPECTED : 0);
}
