/* srun takes its options from variables too, and sbatch and salloc set those for the job's tasks. An agent is no such
 * task: it needs all that the job has on its node, for the ranks that it starts. They get mpiexec's own variables. */
#pragma once

/* Changes this process's environment into that of an srun which starts an agent on `host`. */
void srun_environment_enter(const char *host);
