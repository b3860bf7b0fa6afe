/* The folder of this process's cgroup, and those of its ancestors that are visible. Each may set a limit. */
#pragma once

#include "base/compiler.h"

#include <limits.h>

struct cgroup {
    int version;
    char folder[PATH_MAX];
    size_t top; /* the length of the mount point, with which `folder` begins */
};

/* Takes the paths of /proc/self/cgroup and /proc/self/mountinfo. False if no folder shows that controller's group. */
bool cgroup_find(struct cgroup *group, const char *controller, const char *cgroup_path, const char *mountinfo_path);

/* Goes to the parent. False at the top. */
bool cgroup_ascend(struct cgroup *group);
