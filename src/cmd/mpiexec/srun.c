#include "cmd/mpiexec/srun.h"

#include "base/text.h"
#include "cmd/mpiexec/allocation.h"

#include <unistd.h>

/* How the names begin, after SLURM_ or SRUN_. They are from srun's opt.c in Slurm 22.05, 23.11 and 26.05. */
static const char *const withheld[] = {
    /* These size, count or bind the tasks. A number of CPUs even overrides --whole. */
    "CPUS_PER_",
    "TRES_",
    "GPUS_PER_TASK",
    "GPUS_PER_SOCKET",
    "GPUS=",
    "GPU_BIND",
    "GRES_FLAGS",
    "STEP_GRES",
    "MEM_",
    "NTASKS",
    "NPROCS",
    "CPU_BIND",
    "HINT",
    "THREADS_PER_CORE",
    "NCORES_PER_SOCKET",
    "NSOCKETS_PER_NODE",
    "EXACT",
    "EXCLUSIVE",
    /* These place them. */
    "DISTRIBUTION",
    "HOSTFILE",
    "ARBITRARY_NODELIST",
    /* These label or redirect the streams that lead to the agent, or change what is run. */
    "LABELIO",
    "STDINMODE",
    "STDOUTMODE",
    "STDERRMODE",
    "INPUT",
    "OUTPUT",
    "ERROR",
    "SRUN_MULTI",
    "BCAST",
    "SEND_LIBS",
};

static bool variable_is_withheld(const char *variable)
{
    if (!text_begins_with(variable, "SLURM_") && !text_begins_with(variable, "SRUN_"))
        return false;
    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (text_begins_with(strchr(variable, '_') + 1, withheld[i]))
            return true;
    return false;
}

/* A step that asks for no GPUs inherits the job's request: one task's share, or more than the node has. */
static void gpus_ask(const char *host)
{
    const char *each = getenv("SLURM_GPUS_PER_TASK"), *first_nodes = getenv("SLURM_GPUS_ON_NODE");
    const struct allotment *allotment = allocation_find(host);

    if (getenv("SLURM_GPUS_PER_NODE"))
        return;
    if (each && allotment) {
        const char *count = strrchr(each, ':') ? strrchr(each, ':') + 1 : each;

        putenv(text_format("SLURM_GPUS_PER_NODE=%.*s%lld", (int)(count - each), each,
                           strtoll(count, NULL, 10) * allotment->slots));
    } else if (getenv("SLURM_GPUS") && first_nodes) {
        setenv("SLURM_GPUS_PER_NODE", first_nodes, true);
    }
}

void srun_environment_enter(const char *host)
{
    /* From Slurm 23.11 this does it all, and the rest is ignored. An older srun would refuse it as an option. */
    setenv("SLURM_EXTERNAL_LAUNCHER", "1", true);
    gpus_ask(host);

    char **kept = environ;

    for (char **variable = environ; *variable; variable++)
        if (!variable_is_withheld(*variable))
            *kept++ = *variable;
    *kept = NULL;
}
