#pragma once

/* Runs the job to its end, and returns mpiexec's exit status. If a signal ended the job, mpiexec dies of it. */
int supervisor_run(void);
