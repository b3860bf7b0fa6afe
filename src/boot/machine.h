/* Where in its node this process runs. The first call loads hwloc, which a job that never asks does not pay for. */
#pragma once

/* The parts that hold all the processors to which the process is bound, by their numbers within the node; -1 where
 * the binding spans several or the machine has none. `cache` is the outermost level of cache. */
struct place {
    int package, numa, cache, core;
};

/* All -1 if hwloc cannot tell. The binding is read once. */
struct place machine_place(void);
