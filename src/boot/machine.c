#include "boot/machine.h"

#include "base/error.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "boot/module.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

static int parts_find(const struct binding *bindings, int first, int count, int (*parts)[LEVELS])
{
    void *entry;

    for (int rank = 0; rank < count; rank++)
        for (int level = LEVEL_MACHINE + 1; level < LEVELS; level++)
            parts[rank][level] = PART_ABSENT;
    TRY(module_load("hwloc", &entry));
    ((parts_finder *)entry)(bindings, first, count, job.local_size, parts);
    return OK;
}

static const int *own_parts(void)
{
    static int parts[LEVELS];
    static bool known;

    if (!known) {
        struct binding binding = {0};

        /* That of the main thread, since the progress thread may run elsewhere. */
        sched_getaffinity(getpid(), sizeof binding, (cpu_set_t *)&binding);
        if (parts_find(&binding, job.local_rank, 1, &parts))
            error_report("%s. Install hwloc; until then this node is taken to have no parts.", error_explanation());
    }
    known = true;
    return parts;
}

int machine_part(enum level level)
{
    return level == LEVEL_MACHINE ? 0 : own_parts()[level];
}

struct place machine_place(void)
{
    return place_of_parts(own_parts());
}

void machine_places(const struct binding *bindings, struct place *places)
{
    int(*parts)[LEVELS] = memory_zeroed((size_t)job.local_size, sizeof *parts);
    bool all_alike = memcmp(bindings, bindings + 1, (size_t)(job.local_size - 1) * sizeof *bindings) == 0;

    /* Ranks that may all run on the same CPUs have one place, and it does not matter which. Without hwloc
     * all have none, which costs only speed. */
    if (!all_alike || getenv("HWLOC_SYNTHETIC") || getenv("HWLOC_XMLFILE"))
        parts_find(bindings, 0, job.local_size, parts);
    for (int rank = 0; rank < job.local_size; rank++)
        places[rank] = place_of_parts(parts[rank]);
    free(parts);
}
