/* The CPU quota of this process: the tightest one on its cgroup or on any ancestor that is visible. */
#include "boot/quota.h"

#include "boot/boot.h"
#include "boot/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* The first two numbers of a file. Those that are missing, or "max", are 0. */
static void numbers_read(const char *folder, const char *name, long long numbers[2])
{
    char path[2 * PATH_MAX], text[64], *rest;

    numbers[0] = numbers[1] = 0;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(text, sizeof text, file)) {
        numbers[0] = strtoll(text, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    fclose(file);
}

static int folder_quota(const char *folder, int version)
{
    long long limit[2];

    numbers_read(folder, version == 1 ? "cpu.cfs_quota_us" : "cpu.max", limit);
    long long quota = limit[0];
    if (quota <= 0)
        return INT_MAX;
    if (version == 1)
        numbers_read(folder, "cpu.cfs_period_us", limit);
    long long period = limit[version - 1];
    return period > 0 ? (int)MIN((quota - 1) / period + 1, INT_MAX) : INT_MAX;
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
