/* Where in its node this process runs. The first call loads hwloc. */
#pragma once

#include "base/compiler.h"

/* The parts that hold all the processors to which the process is bound, by their numbers within the node; -1 where
 * the binding spans several or the machine has none. `cache` is the outermost level of cache. */
struct place {
    int package, numa, cache, core;
};

/* All -1 if hwloc cannot tell. The binding is read once. */
struct place machine_place(void);

/* A bit for each CPU that a rank may run on. */
struct binding {
    uint64_t cpus[CPU_LIMIT / 64];
};

/* The same for all of the node's ranks at once, by local rank. */
void machine_places(const struct binding *bindings, struct place *places);

/* The kinds of part, from the largest, by hwloc's names. */
#define MACHINE_LEVELS(X) \
    X(MACHINE, Machine) \
    X(PACKAGE, Package) \
    X(NUMANODE, NUMANode) X(L3CACHE, L3Cache) X(L2CACHE, L2Cache) X(L1CACHE, L1Cache) X(CORE, Core) X(PU, PU)

#define LEVEL_ENUMERATOR(level, name) LEVEL_##level,
enum level { MACHINE_LEVELS(LEVEL_ENUMERATOR) LEVELS };

enum { PART_SEVERAL = -1, PART_ABSENT = -2 };

/* The number of the part at that level which holds this process, or one of PART_*. */
int machine_part(enum level level);

static inline struct place place_of_parts(const int parts[LEVELS])
{
    enum level cache = LEVEL_L3CACHE;

    while (cache < LEVEL_L1CACHE && parts[cache] == PART_ABSENT)
        cache++;
    return (struct place){MAX(parts[LEVEL_PACKAGE], PART_SEVERAL), MAX(parts[LEVEL_NUMANODE], PART_SEVERAL),
                          MAX(parts[cache], PART_SEVERAL), MAX(parts[LEVEL_CORE], PART_SEVERAL)};
}

/* The module's entry. For `count` local ranks from `first` on, it sets the parts of the levels that the machine has. */
typedef void parts_finder(const struct binding *bindings, int first, int count, int local_size, int (*parts)[LEVELS]);
