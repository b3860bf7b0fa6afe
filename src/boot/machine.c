#include "boot/machine.h"

#include "base/error.h"
#include "boot/boot.h"
#include "boot/module.h"

int machine_part(enum level level)
{
    static int parts[LEVELS];
    static bool known;
    void *entry;

    if (known || level == LEVEL_MACHINE)
        return parts[level];
    known = true;
    for (int inner = LEVEL_MACHINE + 1; inner < LEVELS; inner++)
        parts[inner] = PART_ABSENT;
    if (module_load("hwloc", &entry))
        error_report("%s. Install hwloc; until then this node is taken to have no parts.", error_explanation());
    else
        ((parts_finder *)entry)(job.local_rank, job.local_size, parts);
    return parts[level];
}

static int part_or_none(enum level level)
{
    return MAX(machine_part(level), PART_SEVERAL);
}

struct place machine_place(void)
{
    enum level cache = LEVEL_L3CACHE;

    while (cache < LEVEL_L1CACHE && machine_part(cache) == PART_ABSENT)
        cache++;
    return (struct place){part_or_none(LEVEL_PACKAGE), part_or_none(LEVEL_NUMANODE), part_or_none(cache),
                          part_or_none(LEVEL_CORE)};
}
