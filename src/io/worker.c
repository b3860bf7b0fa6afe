/* The engine lock guards the queues. On a busy core a thread takes milliseconds to get its turn, so the application
 * does brief tasks itself when it has nothing better to do. The thread is still started, since it may not. */
#include "io/worker.h"

#include "base/lock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "p2p/core/tally.h"
#include "p2p/progress/wait.h"

#include <errno.h>

static struct list brief_tasks = LIST_INIT(brief_tasks), long_tasks = LIST_INIT(long_tasks);
static _Thread_local bool is_worker;

bool worker_is_caller(void)
{
    return is_worker;
}

void worker_unlock(void)
{
    tally.unlocked_calls += !is_worker;
    engine_unlock();
}

void worker_relock(void)
{
    int failure = errno;

    if (is_worker)
        lock_enter_as_worker();
    else
        lock_enter();
    tally.unlocked_calls -= !is_worker;
    errno = failure;
}

/* False if there was none. */
static bool run_first(struct list *queue)
{
    if (list_empty(queue))
        return false;

    struct task *task = CONTAINER_OF(queue->next, struct task, node);

    list_remove(&task->node);
    task->run(task);
    return true;
}

static void assist(struct task *task)
{
    list_init(&task->node);
    while (run_first(&brief_tasks))
        ;
}

static void *work(void *unused)
{
    is_worker = true;
    lock_enter_as_worker();
    while (run_first(&brief_tasks) || run_first(&long_tasks)) {
        /* What the task now waits for may have come already, and the ranks that it wrote to may be away. */
        while (!LOAD(progress.waiters) && !lock_awaited() && progress_poll())
            ;
        progress_publish();
        presence_wake_absent();
    }
    tally.has_worker = false;
    wakeup_announce();
    engine_unlock();
    return unused;
}

static bool launch(void)
{
    pthread_t thread;

    tally.has_worker = thread_start(&thread, work, ANY_CPU) == 0;
    if (tally.has_worker)
        pthread_detach(thread);
    return tally.has_worker;
}

void worker_queue(struct task *task, bool brief)
{
    static struct task assistance = {LIST_INIT(assistance.node), assist};

    if (!tally.has_worker && (settings.progress == PROGRESS_MANUAL || !launch())) {
        task_queue_for_application(task);
        return;
    }
    list_append(brief ? &brief_tasks : &long_tasks, &task->node);
    if (brief && list_empty(&assistance.node))
        task_queue_for_application(&assistance);
}

void worker_await(void)
{
    WAIT_UNTIL(!tally.has_worker);
}
