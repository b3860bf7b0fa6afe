/* Memory that is registered with a network's adapter. */
#pragma once

#include "base/compiler.h"

/* How a peer names exposed memory. It may add an offset to the address, which is never 0. */
struct remote_place {
    uint64_t address, key;
};

struct exposure {
    void *registration; /* NULL, and the rest 0, if the memory is not exposed */
    struct remote_place place;
};

enum exposed_for { EXPOSED_FOR_OWN_USE, EXPOSED_FOR_READS, EXPOSED_FOR_READS_AND_WRITES };
