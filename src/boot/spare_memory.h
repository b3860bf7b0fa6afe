/* How much more memory this process can take before it, or its neighbors, would be refused or killed. */
#pragma once

#include <stdint.h>

/* It leaves an eighth of each limit alone: those of the host and the cgroup, of whose room each of `sharers` gets a
 * part, and ulimit -v and -d. It reads several files. The result may be negative. */
int64_t spare_memory(int sharers);

/* The part that concerns the cgroup, given the paths of /proc/self/cgroup and /proc/self/mountinfo. */
int64_t spare_memory_in_cgroup(const char *cgroup_path, const char *mountinfo_path);
