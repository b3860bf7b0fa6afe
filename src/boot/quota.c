/* The CPU quota of this process: the tightest one on its cgroup or on any ancestor that is visible.
 * The kernel's list of cgroups names the group, and its list of mounts says where that group's folder is. */
#include "boot/quota.h"

#include "boot/boot.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool list_has_cpu(char *list)
{
    for (const char *item; (item = strsep(&list, ",\n"));)
        if (!strcmp(item, "cpu"))
            return true;
    return false;
}

/* Lines are "ID:CONTROLLERS:GROUP". Returns the cgroup version that holds the CPU controller, or 0. */
static int group_find(const char *cgroup_path, char group[PATH_MAX])
{
    FILE *file = fopen(cgroup_path, "re");
    char line[PATH_MAX];
    int version = 0;

    if (!file)
        return 0;
    while (version != 1 && fgets(line, sizeof line, file)) {
        char *rest = line;

        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !list_has_cpu(controllers)))
            continue;
        version = strcmp(line, "0") ? 1 : 2;
        snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return version;
}

/* Lines are "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS", and a container's ROOT is its own group.
 * Returns the length of the mount point with which `folder` begins, or 0 if no mount shows the group. */
static size_t folder_find(const char *mountinfo_path, int version, const char *group, char folder[PATH_MAX])
{
    FILE *file = fopen(mountinfo_path, "re");
    char *line = NULL;
    size_t capacity = 0, top = 0;

    if (!file)
        return 0;
    while (!top && getline(&line, &capacity, file) > 0) {
        char *type = strstr(line, version == 1 ? " - cgroup " : " - cgroup2 "), *rest = line;

        if (!type || (version == 1 && !list_has_cpu(strrchr(type, ' ') + 1)))
            continue;
        for (int field = 0; field < 3; field++)
            strsep(&rest, " ");
        const char *root = strsep(&rest, " "), *point = strsep(&rest, " ");
        if (!point)
            continue;
        size_t shared = strcmp(root, "/") ? strlen(root) : 0;
        if (!strncmp(group, root, shared) && (group[shared] == '/' || !group[shared]) &&
            snprintf(folder, PATH_MAX, "%s%s", point, strcmp(group + shared, "/") ? group + shared : "") < PATH_MAX)
            top = strlen(point);
    }
    free(line);
    fclose(file);
    return top;
}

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
    char group[PATH_MAX], folder[PATH_MAX];
    int version = group_find(cgroup_path, group), least = INT_MAX;
    size_t top = version ? folder_find(mountinfo_path, version, group, folder) : 0;

    while (top) {
        int cores = folder_quota(folder, version);
        char *last = strrchr(folder + top, '/');

        least = MIN(least, cores);
        if (!last)
            break;
        *last = '\0';
    }
    return least;
}

int boot_cpu_quota(void)
{
    return quota_find("/proc/self/cgroup", "/proc/self/mountinfo");
}
