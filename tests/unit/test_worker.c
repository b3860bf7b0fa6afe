/* The thread that serves nonblocking file calls. A fault here is a hang, which the alarm ends. */
#include "base/error.h"
#include "base/lock.h"
#include "io/worker.h"
#include "p2p/core/tally.h"
#include "p2p/engine.h"
#include "p2p/progress/wait.h"

#include <sched.h>
#include <semaphore.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

static sem_t call_began, call_may_end;

static void call_slowly(struct task *task)
{
    (void)task;
    worker_unlock();
    sem_post(&call_began);
    sem_wait(&call_may_end);
    worker_relock();
}

/* Opens the engine, and returns with the lock held by the mutex. */
static void begin_a_slow_call(struct task *task)
{
    lock_enter();
    assert_int_equal(engine_open(), OK);
    worker_queue(task, false);
    lock_leave();
    sem_wait(&call_began);
    lock_enter_by_mutex(false);
}

/* A waiter that met the worker at the lock holds it by the mutex, and lets go only if it sees that it is wanted. */
static void a_waiter_sees_that_the_worker_wants_the_lock(void **state)
{
    struct task task = {.run = call_slowly};

    (void)state;
    begin_a_slow_call(&task);
    sem_post(&call_may_end);
    while (!lock_contested())
        sched_yield();
    assert_true(tally.has_worker);
    worker_await();
    engine_close();
    lock_leave();
}

static void end_the_call(struct task *task)
{
    (void)task;
    sem_post(&call_may_end);
}

/* The worker cannot come to it first, since only this task lets it go on. */
static void a_waiter_runs_a_brief_task(void **state)
{
    struct task slow = {.run = call_slowly}, brief = {.run = end_the_call};

    (void)state;
    begin_a_slow_call(&slow);
    worker_queue(&brief, true);
    worker_await();
    assert_true(list_empty(&progress.application_tasks));
    engine_close();
    lock_leave();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_waiter_sees_that_the_worker_wants_the_lock),
        cmocka_unit_test(a_waiter_runs_a_brief_task),
    };

    sem_init(&call_began, 0, 0);
    sem_init(&call_may_end, 0, 0);
    alarm(60);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
