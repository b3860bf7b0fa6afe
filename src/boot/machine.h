/* Where in its node this process runs. The first call loads hwloc, which a job that never asks does not pay for. */
#pragma once

/* The parts that hold all the processors to which the process is bound, by their numbers within the node; -1 where
 * the binding spans several or the machine has none. `cache` is the outermost level of cache. */
struct place {
    int package, numa, cache, core;
};

/* All -1 if hwloc cannot tell. The binding is read once. */
struct place machine_place(void);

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

/* The module's entry. It sets the parts of the levels that the machine has. */
typedef void parts_finder(int local_rank, int local_size, int parts[LEVELS]);
