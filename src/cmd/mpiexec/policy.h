/* What the command line says of mapping, ranking and binding, in the words of Open MPI or of Hydra. */
#pragma once

#include "base/compiler.h"

/* The kinds of objects in a host, after the ways of binding that name none. */
enum level {
    LEVEL_UNSET,
    LEVEL_NONE,
    LEVEL_SHARE,
    LEVEL_HOST,
    LEVEL_PACKAGE,
    LEVEL_NUMA,
    LEVEL_L3,
    LEVEL_L2,
    LEVEL_L1,
    LEVEL_CORE,
    LEVEL_HWTHREAD,
    LEVEL_COUNT,
};

extern struct policy {
    /* Over the hosts. */
    enum { MAP_BY_SLOT, MAP_BY_NODE, MAP_BY_LINE, MAP_BY_SPAN } map_by;
    int per_host, per_object; /* slots; 0 if not given */
    enum level slot_level;    /* a host whose slots are counted has one for each such object */
    bool uses_threads;        /* as slots, and as CPUs */
    bool counts_slots;        /* of every host, whatever its list says */
    bool keeps_to_slots, oversubscribes, avoids_local;
    bool follows_open_mpi; /* in counting the slots of a hostfile's bare names, and in oversubscribing */
    const char *rankfile, *sequence_file;

    enum { RANK_AS_MAPPED, RANK_BY_SLOT, RANK_BY_NODE, RANK_BY_FILL, RANK_BY_SPAN, RANK_BY_OBJECT } rank_by;
    enum level rank_level;

    /* Within a host. A CPU is a core, or a hardware thread if the policy `counts_threads`. */
    enum level map_level, bind_level;
    bool counts_threads, forbids_overload, binds_if_supported;
    int cpus_each;        /* 0 if not given */
    const char *cpu_list; /* ranges of logical CPUs */
    bool is_ordered;      /* each rank gets one of those, and not all */

    /* Hydra's ways. */
    int map_count, bind_count; /* objects that go together; 0 if not given */
    const char *bind_list;     /* for each local rank, ranges of the system's CPUs; ':' separates them */
    int bind_list_ranks;       /* local ranks past these stay unbound; 0 if the list starts over for them */
    bool binds_in_system_order;
} policy;

const char *level_name(enum level level);

/* Each takes the value of the flag of its name. */
int policy_map_by(const char *text);
int policy_rank_by(const char *text);
int policy_bind_to(const char *text);
int policy_cpu_bind(const char *text);
int policy_cpu_list(const char *text);

/* Whether the command line leaves binding open, to variables and then to the default. */
bool policy_leaves_binding(void);

/* Fills in what follows from all the flags together. */
int policy_finish(void);
