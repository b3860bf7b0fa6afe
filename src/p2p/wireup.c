#include "p2p/wireup.h"

#include "base/error.h"
#include "base/futex.h"
#include "base/memory.h"
#include "base/thread.h"
#include "p2p/fabric/matching.h"
#include "p2p/progress/wait.h"
#include "p2p/protocol/admit.h"
#include "p2p/protocol/receive.h"

static pthread_t thread;
static bool is_pending, is_joinable;
static int (*on_end)(void);
static int failure;
static char *explanation;

/* After the first fence. All ranks are then on their way here, so nothing blocks for long. */
static int wireup_finish(void)
{
    TRY(transport_open(&frame_sink));
    progress.oversubscribed = node_is_oversubscribed();
    return fabric_match_open();
}

int wireup_run(void)
{
    TRY(transport_prepare());
    if (job.size > 1)
        TRY(boot_fence());
    return wireup_finish();
}

static int wireup_finish_late(void)
{
    struct link *to_self = process_table.links[job.rank];

    /* Its route is about to be replaced. */
    while (transport_poll(receive_frame))
        continue;
    presence_flag_urged();

    int error = wireup_finish();

    if (to_self)
        route_open(&to_self->route, job.rank);
    presence_set_work(progress.published);
    presence_flag_self();
    return error;
}

static void *wireup_after_fence(void *unused)
{
    int error = boot_fence();

    lock_enter_as_worker();
    error = error ? error : wireup_finish_late();
    is_pending = false;
    waits_watch_transports(true);
    failure = error ? error : on_end();
    if (failure)
        explanation = memory_string(error_explanation());
    wakeup_announce();
    engine_unlock();
    return unused;
}

int wireup_run_later(int (*ended)(void))
{
    TRY(transport_prepare());
    TRY(transport_open_alone());
    on_end = ended;
    is_pending = is_joinable = true;
    waits_watch_transports(false);
    if (thread_start(&thread, wireup_after_fence, ANY_CPU) == 0)
        return OK;

    /* Where a process may have only one thread, it waits here. */
    is_joinable = false;
    lock_leave();
    wireup_after_fence(NULL);
    lock_enter();
    return wireup_await(FOREVER);
}

bool wireup_is_pending(void)
{
    return is_pending;
}

int wireup_await(int64_t limit)
{
    for (int64_t start = clock_now(), waited; is_pending;) {
        if ((waited = clock_now() - start) >= limit && limit != FOREVER)
            return OK;

        unsigned generation = wakeup_subscribe();

        engine_unlock();
        wakeup_sleep(generation, limit == FOREVER ? FOREVER : limit - waited);
        lock_enter();
    }
    if (is_joinable)
        pthread_join(thread, NULL);
    is_joinable = false;
    return failure ? FAIL(failure, "%s", explanation) : OK;
}
