#include "base/stats.h"

#include "base/descriptor.h"
#include "base/error.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { STATS_FORMAT = 1 };

struct stats stats;

static bool write_counters(char *path, int rank)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }

    FILE *file = AVOIDING_STDIO(fopen(path, "we"));

    if (!file)
        return false;
    fprintf(file, "{\n  \"format\": %d,\n  \"rank\": %d", STATS_FORMAT, rank);
#define COUNTER_PRINT(name, ...) fprintf(file, ",\n  \"" #name "\": %" PRIu64, stats.name);
    COUNTERS(COUNTER_PRINT)
    fprintf(file, "\n}\n");
    return fclose(file) == 0;
}

void stats_write(const char *folder, int rank)
{
    char path[PATH_MAX];

    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s/rank-%d.json", folder, rank) >= PATH_MAX || !write_counters(path, rank))
        error_report("cannot write statistics to %s: %s. Set GODWIT_STATS to a folder that you can write.", path,
                     strerror(errno));
}
