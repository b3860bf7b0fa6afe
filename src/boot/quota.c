/* The CPU quota of this process: the tightest one on its cgroup or on any ancestor that is visible. */
#include "boot/quota.h"

#include "base/text.h"
#include "boot/boot.h"
#include "boot/cgroup.h"

#include <limits.h>
#include <stdlib.h>

/* Version 2 has "QUOTA PERIOD" in one file. A quota that is missing, or "max", reads as 0. */
static int folder_quota(const char *folder, int version)
{
    char line[FILE_LINE_LIMIT], *rest;
    long long quota = strtoll(file_line(folder, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", "", line), &rest, 10);
    long long period = strtoll(version == 1 ? file_line(folder, "cpu.cfs_period_us", "", line) : rest, NULL, 10);

    return quota > 0 && period > 0 ? (int)MIN((quota - 1) / period + 1, INT_MAX) : INT_MAX;
}

int quota_find(const char *cgroup_path, const char *mountinfo_path)
{
    struct cgroup group;
    int least = INT_MAX;

    for (bool found = cgroup_find(&group, "cpu", cgroup_path, mountinfo_path); found; found = cgroup_ascend(&group)) {
        int cores = folder_quota(group.folder, group.version);

        least = MIN(least, cores);
    }
    return least;
}

int boot_cpu_quota(void)
{
    return quota_find("/proc/self/cgroup", "/proc/self/mountinfo");
}
