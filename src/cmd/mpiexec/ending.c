#include "cmd/mpiexec/ending.h"

#include "base/clock.h"
#include "base/settings.h"
#include "cmd/mpiexec/allocation.h"
#include "cmd/mpiexec/canary.h"
#include "cmd/mpiexec/keeper.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/output.h"

#include <signal.h>

enum {
    BRIEF_GRACE = SECOND,
    /* One request takes a moment to reach all of its processes, and `timeout` signals mpiexec twice. */
    SIGNAL_SPREAD = 100 * MILLISECOND,
    SCHEDULER_SPREAD = 500 * MILLISECOND,
};

static int64_t begin_time = NEVER, pass_time = NEVER, kill_time = NEVER, signal_time = NEVER;
static int passed_signal;
static bool winds_up, is_final;

bool job_is_ending(void)
{
    return begin_time != NEVER;
}

bool job_winds_up(void)
{
    return winds_up;
}

int64_t ending_time(void)
{
    return begin_time;
}

static void begin(int signal_number, int64_t delay)
{
    if (job_is_ending())
        return;
    begin_time = clock_now();
    pass_time = begin_time + delay;
    passed_signal = signal_number;
}

void ending_begin(int signal_number)
{
    /* The rank that failed may be the first that a scheduler has signalled. A second signal would cut the others'
     * checkpoints short, so this waits to see whether mpiexec gets one too. */
    int64_t delay = allocation_launcher() == LAUNCHER_UNSET ? 0 : SCHEDULER_SPREAD;

    begin(signal_number, delay);
    if (signal_number == SIGKILL)
        kill_time = 0;
    else if (!winds_up)
        kill_time = MIN(kill_time, begin_time + delay + BRIEF_GRACE);
}

void ending_wind_up(int signal_number)
{
    if (winds_up || !kill_time || (is_final && job_is_ending()))
        return;
    begin(signal_number, SIGNAL_SPREAD);
    winds_up = true;
    kill_time = clock_now() + SIGNAL_SPREAD + settings.grace_period * SECOND;
    /* The same signal may have killed the reader. */
    output_spare_writers();
}

void ending_allow_leftovers(void)
{
    if (!job_is_ending())
        kill_time = clock_now() + BRIEF_GRACE;
}

bool ending_note_signal(void)
{
    signal_time = MIN(signal_time, clock_now());
    return clock_now() - signal_time >= SIGNAL_SPREAD;
}

bool ending_was_signalled(void)
{
    sigset_t pending;

    if (signal_time != NEVER)
        return true;
    for (int64_t deadline = clock_now() + SIGNAL_SPREAD; !loop_due(deadline);)
        poll(NULL, 0, SIGNAL_SPREAD / MILLISECOND);
    sigpending(&pending);
    return sigismember(&pending, SIGTERM) || sigismember(&pending, SIGINT) || sigismember(&pending, SIGHUP);
}

bool ending_advance(bool has_keeper)
{
    if (loop_due(kill_time)) {
        kill_time = pass_time = NEVER;
        winds_up = false;
        is_final = true;
        if (has_keeper)
            keeper_kill();
        return true;
    }
    if (loop_due(pass_time)) {
        pass_time = NEVER;
        if (has_keeper)
            keeper_signal(passed_signal, !winds_up                        ? REACH_ALL
                                         : canary_has_seen(passed_signal) ? REACH_MISSED
                                                                          : REACH_OWN_JOB);
    }
    return false;
}
