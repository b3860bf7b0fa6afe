/* The kernel's list of cgroups names the group, and its list of mounts says where that group's folder is. */
#include "boot/cgroup.h"

#include "base/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Lines are "ID:CONTROLLERS:GROUP". Returns the cgroup version that holds the controller, or 0. */
static int group_find(const char *cgroup_path, const char *controller, char group[PATH_MAX])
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
        if (!rest || (*controllers && !choice_find(controllers, controller, &(int64_t){0})))
            continue;
        version = strcmp(line, "0") ? 1 : 2;
        snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    fclose(file);
    return version;
}

/* Lines are "ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS", and a container's ROOT is its own group.
 * Returns the length of the mount point with which `folder` begins, or 0 if no mount shows the group. */
static size_t folder_find(const char *mountinfo_path, const char *controller, int version, const char *group,
                          char folder[PATH_MAX])
{
    FILE *file = fopen(mountinfo_path, "re");
    char *line = NULL;
    size_t capacity = 0, top = 0;

    if (!file)
        return 0;
    while (!top && getline(&line, &capacity, file) > 0) {
        *strchrnul(line, '\n') = '\0';
        char *type = strstr(line, version == 1 ? " - cgroup " : " - cgroup2 "), *rest = line;

        if (!type || (version == 1 && !choice_find(strrchr(type, ' ') + 1, controller, &(int64_t){0})))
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

bool cgroup_find(struct cgroup *group, const char *controller, const char *cgroup_path, const char *mountinfo_path)
{
    char name[PATH_MAX];

    group->version = group_find(cgroup_path, controller, name);
    group->top = group->version ? folder_find(mountinfo_path, controller, group->version, name, group->folder) : 0;
    return group->top;
}

bool cgroup_ascend(struct cgroup *group)
{
    char *last = strrchr(group->folder + group->top, '/');

    if (last)
        *last = '\0';
    return last;
}
