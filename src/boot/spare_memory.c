#include "boot/spare_memory.h"

#include "base/text.h"
#include "boot/cgroup.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { KIB = 1024 };

/* The number after `key`, on the first line that begins with that. 0 if there is none, as where it says "max". */
static int64_t number_after(const char *folder, const char *name, const char *key)
{
    return strtoll(file_line(folder, name, key, (char[FILE_LINE_LIMIT]){0}), NULL, 10);
}

static int64_t room_below(int64_t limit, int64_t used)
{
    return limit > 0 ? limit - limit / 8 - used : INT64_MAX;
}

/* The kernel would drop cached files to make room, so they do not count. */
static int64_t room_in_group(const struct cgroup *group)
{
    bool is_old = group->version == 1;
    int64_t used = number_after(group->folder, "memory.stat", is_old ? "total_rss " : "anon ") +
                   number_after(group->folder, "memory.stat", is_old ? "total_shmem " : "shmem ");
    int64_t hard = room_below(number_after(group->folder, is_old ? "memory.limit_in_bytes" : "memory.max", ""), used);
    int64_t soft = room_below(number_after(group->folder, "memory.high", ""), used);

    return MIN(hard, soft);
}

int64_t spare_memory_in_cgroup(const char *cgroup_path, const char *mountinfo_path)
{
    struct cgroup group;
    int64_t least = INT64_MAX;

    for (bool found = cgroup_find(&group, "memory", cgroup_path, mountinfo_path); found;
         found = cgroup_ascend(&group)) {
        int64_t room = room_in_group(&group);

        least = MIN(least, room);
    }
    return least;
}

static int64_t room_in_process(int resource, const char *key)
{
    struct rlimit limit;

    getrlimit(resource, &limit);
    return room_below((int64_t)limit.rlim_cur, number_after("/proc/self", "status", key) * KIB);
}

int64_t spare_memory(int sharers)
{
    int64_t total = number_after("/proc", "meminfo", "MemTotal:") * KIB;
    int64_t rooms[] = {room_below(total, total - number_after("/proc", "meminfo", "MemAvailable:") * KIB) / sharers,
                       spare_memory_in_cgroup("/proc/self/cgroup", "/proc/self/mountinfo") / sharers,
                       room_in_process(RLIMIT_AS, "VmSize:"), room_in_process(RLIMIT_DATA, "VmData:")};

    return MIN(MIN(rooms[0], rooms[1]), MIN(rooms[2], rooms[3]));
}
