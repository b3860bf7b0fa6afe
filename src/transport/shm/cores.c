/* Where threads run when the user has not said: that of offload progress, and ranks that crowd a node. */
#include "base/error.h"
#include "boot/boot.h"
#include "transport/presence.h"

#include <unistd.h>

struct cpus {
    cpu_set_t sets[CPU_LIMIT / CPU_SETSIZE];
};

static struct cpus cpus_of(pid_t process)
{
    struct cpus cpus = {0};

    sched_getaffinity(process, sizeof cpus.sets, cpus.sets);
    return cpus;
}

/* Counts down from the highest CPU, since ranks are placed from the lowest. */
static int pick(const struct cpus *cpus, int skipped, bool without_rank)
{
    for (int cpu = CPU_LIMIT - 1; cpu >= 0; cpu--)
        if (CPU_ISSET_S((size_t)cpu, sizeof cpus->sets, cpus->sets) && !(without_rank && segment_has_rank_on(cpu)) &&
            skipped-- == 0)
            return cpu;
    return -1;
}

static int spare_core(void)
{
    struct cpus own = cpus_of(0), launchers = cpus_of(job.program >= 0 ? getppid() : 0);
    int own_count = CPU_COUNT_S(sizeof own.sets, own.sets), node_count = segment_cpu_count();
    int unused = pick(&launchers, job.local_rank, true);

    if (segment->cpu_quota < 2 * job.local_size)
        return -1;
    if (unused >= 0 || own_count < 2 || node_count < 2 * job.local_size)
        return unused;
    /* The rank has more cores than one: its own share, or the same set as every other rank. */
    return pick(&own, own_count == node_count ? job.local_rank : 0, false);
}

int node_spare_core(void)
{
    int cpu = spare_core();

    if (cpu < 0 && !atomic_flag_test_and_set(&segment->offload_refusal_told))
        error_report("no core is spare for GODWIT_PROGRESS=offload, so progress is independent. Run fewer ranks, or "
                     "name a core in GODWIT_OFFLOAD_CPU.");
    return cpu;
}

/* -1 unless at least two ranks share each CPU, and this one may use them all. */
static int own_core(const struct cpus *allowed)
{
    int count = CPU_COUNT_S(sizeof allowed->sets, allowed->sets);

    if (count < 2 || count != segment_cpu_count() || count > segment->cpu_quota || job.local_size < 2 * count)
        return -1;
    return pick(allowed, job.local_rank % count, false);
}

bool node_spread_self(void)
{
    struct cpus allowed = cpus_of(0), only = {0};
    int cpu = own_core(&allowed);

    if (cpu < 0 || cpu == sched_getcpu())
        return false;
    CPU_SET_S((size_t)cpu, sizeof only.sets, only.sets);
    if (sched_setaffinity(0, sizeof only.sets, only.sets) == 0)
        sched_setaffinity(0, sizeof allowed.sets, allowed.sets);
    return true;
}
