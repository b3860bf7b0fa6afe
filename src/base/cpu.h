/* All that Godwit does differently on particular CPUs. One that is not known gets the plain way, which is all zeros. */
#pragma once

#include <stdbool.h>

extern struct cpu_profile {
    /* Writing to a line that another core shares is much slower than writing to one that it has taken. */
    bool takes_read_lines;
    /* The string instruction in memcpy is slow for data that is not cached. */
    bool copies_in_strands;
} cpu_profile;
