/* Spawned jobs. Each is run by an mpiexec of its own, which is a child of this process and shares its output.
 * So it needs nothing of this job's launcher, and whatever ends this process's descendants ends it too. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `arguments` are mpiexec's, with room for its own name at the front. The job gets `port` from boot_take_parent_port.
 */
int child_start(char **arguments, int ranks, const char *port, pid_t *child);

/* Does not wait. The exit status is -1 while it runs. */
int child_status(pid_t child);

/* Ends a job that never joined this one. Its status will not count. */
void child_abandon(pid_t child);

/* If MPI is closed when this process exits, it waits for its children, and takes the status of one that failed. */
void children_await_at_exit(bool awaits);

/* In a spawned job, the first time: where its parents wait for it. The caller frees it. Otherwise NULL. */
char *boot_take_parent_port(void);
