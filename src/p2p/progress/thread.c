/* The progress thread sleeps until a peer that is held up wakes it; or, under offload, it polls. */
#include "p2p/progress/thread.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/lock.h"
#include "base/settings.h"
#include "base/stats.h"
#include "base/thread.h"
#include "boot/boot.h"
#include "p2p/core/alarm.h"
#include "p2p/progress/progress.h"
#include "p2p/wire/outbox.h"

#include <poll.h>
#include <string.h>

/* In the middle of a transfer the next piece is about to come, as is the next one-sided operation after one. Staying
 * costs less than being woken again. */
enum { LINGER = 30 * MICROSECOND, WATCHING_LINGER = 100 * MICROSECOND };

static pthread_t thread;
static bool running;
static atomic_bool stopping;

bool progress_thread_stopping(void)
{
    return atomic_load(&stopping);
}

/* It leaves as soon as the application wants the engine, or will do the work itself. */
bool progress_thread_visit(void)
{
    int64_t advanced_at = 0, linger = transport_needs_watching() ? WATCHING_LINGER : LINGER;

    lock_enter_as_progress_thread();

    uint64_t sent_before = progress.frames_sent, received_before = progress.frames_received;
    uint64_t served_before = progress.active_messages_served;

    ++*(progress.offloaded ? &stats.offload_passes : &stats.progress_wakeups);
    progress.on_progress_thread = true;
    coalesce_end_bursts();
    for (bool first = true; !LOAD(progress.waiters) && (first || !lock_awaited()); first = false) {
        transport_look_everywhere();
        if (progress_poll())
            advanced_at = clock_now();
        else if (transport_descriptor_is_forced())
            continue;
        else if ((!progress.transfers && progress.active_messages_served == served_before) || progress.oversubscribed ||
                 progress.offloaded || clock_now() - advanced_at > linger)
            break;
    }
    progress.on_progress_thread = false;

    /* Something that advanced with no frame is a step of the transport's own, such as a handshake. */
    bool worthwhile = progress.frames_sent != sent_before ||
                      (advanced_at && progress.frames_received == received_before) ||
                      progress.active_messages_served != served_before || progress.transfers || outbox_busy() ||
                      LOAD(progress.collectives);

    engine_unlock();
    /* What it has just sent may give another absent rank the next step of a collective. */
    presence_wake_absent();
    return worthwhile;
}

static void *run_when_woken(void *unused)
{
    while (!progress_thread_stopping()) {
        presence_thread_sleep();
        if (!progress_thread_stopping())
            progress_thread_visit();
        presence_thread_idle();
    }
    return unused;
}

static bool burst_is_due(void)
{
    int64_t deadline = LOAD(coalescing.deadline);

    return deadline && deadline <= clock_now();
}

static bool descriptor_is_ready(void)
{
    return poll(&(struct pollfd){.fd = transport_descriptor(), .events = POLLIN}, 1, 0) > 0;
}

static void *run_polling(void *unused)
{
    int64_t visited_at = 0;

    while (!progress_thread_stopping()) {
        /* It gives way to threads that queue for the lock, but their calls need not poll. */
        bool may_visit = !LOAD(progress.waiters) && (!lock_awaited() || clock_now() - visited_at > MILLISECOND);

        /* A waiting thread does all else, but it does not end a burst that began after its wait did. */
        if (burst_is_due() ||
            (may_visit && (presence_has_work() || (transport_needs_watching() && descriptor_is_ready())))) {
            progress_thread_visit();
            visited_at = clock_now();
        }
        /* Several ranks' threads may have been given one core. */
        sched_yield();
    }
    return unused;
}

static int launch(int cpu)
{
    int failure = thread_start(&thread,
                               cpu != ANY_CPU               ? run_polling
                               : transport_needs_watching() ? progress_thread_watch
                                                            : run_when_woken,
                               cpu);

    if (failure && cpu >= 0)
        return FAIL(ERR_OTHER,
                    "cannot start a thread on CPU %d: %s. Name one that the job may use in GODWIT_OFFLOAD_CPU.", cpu,
                    strerror(failure));
    if (failure)
        return FAIL(ERR_OTHER,
                    "cannot start the progress thread: %s. Raise ulimit -u or -v, or set GODWIT_PROGRESS=manual.",
                    strerror(failure));
    running = true;
    return OK;
}

int progress_thread_start(void)
{
    int cpu = settings.progress != PROGRESS_OFFLOAD  ? ANY_CPU
              : settings.offload_cpu == SETTING_AUTO ? node_spare_core()
                                                     : (int)settings.offload_cpu;

    atomic_store(&stopping, false);
    progress.offloaded = cpu >= 0;
    presence_attend(progress.offloaded);
    /* A thread that comes this often would pay more for heavy fences than the application saves. */
    if (progress.offloaded)
        return launch(cpu);
    lock_favour_caller();
    if (settings.progress == PROGRESS_MANUAL)
        return OK;
    if (transport_needs_watching())
        TRY(progress_thread_prepare_watch());
    presence_thread_idle();
    return launch(cpu);
}

void progress_thread_stop(void)
{
    if (!running)
        return;
    atomic_store(&stopping, true);
    presence_wake_own_thread();
    lock_leave();
    pthread_join(thread, NULL);
    lock_enter();
    alarm_close();
    running = false;
}
