#pragma once

/* boot_cpu_quota, given the paths of /proc/self/cgroup and /proc/self/mountinfo. */
int quota_find(const char *cgroup_path, const char *mountinfo_path);
