/* Ranks that crowd a node move themselves between its cores while they wait. That must leave each with the CPUs that it
 * had, whether those are the job's or its own choice.
 * run: 8
 */
#include "check.h"

#include <sched.h>
#include <unistd.h>

enum { BARRIERS = 1000 };

static void barriers_keep(const cpu_set_t *cpus)
{
    cpu_set_t after;

    CHECK(sched_setaffinity(0, sizeof *cpus, cpus) == 0);
    for (int i = 0; i < BARRIERS; i++)
        MPI_Barrier(WORLD);
    CHECK(sched_getaffinity(0, sizeof after, &after) == 0);
    CHECK(CPU_EQUAL(&after, cpus));
}

int main(void)
{
    cpu_set_t two, one;

    CHECK(sched_getaffinity(getppid(), sizeof two, &two) == 0);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&two) > 2; cpu--)
        CPU_CLR(cpu, &two);
    one = two;
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&one) > 1; cpu--)
        CPU_CLR(cpu, &one);
    CHECK(sched_setaffinity(0, sizeof two, &two) == 0);
    test_open(MPI_THREAD_SINGLE);
    /* This also puts them all on one core, so that half have to move afterwards. */
    barriers_keep(&one);
    barriers_keep(&two);
    return MPI_Finalize();
}
