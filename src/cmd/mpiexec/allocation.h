/* The hosts and slots that a batch system has granted to the job in which mpiexec runs. */
#pragma once

#include "cmd/mpiexec/hostfile.h"
#include "cmd/mpiexec/launchers.h"

/* That system's launcher, or LAUNCHER_UNSET outside an allocation. It looks only at variables. */
enum launcher_kind allocation_launcher(void);

/* Fills an empty list, which must not be cleared. Outside an allocation it stays empty. */
int allocation_hosts(struct host_list *list);

/* Reads a hostfile, which may be the scheduler's own and in its format. */
int allocation_or_hostfile_read(const char *path, struct host_list *list);

struct allotment {
    const char *name; /* as the scheduler spells it */
    int position;     /* of its first entry in the scheduler's list */
    int64_t slots;
};

/* A short name finds a full one, and the reverse. NULL if the host is not there, or the allocation cannot be read. */
const struct allotment *allocation_find(const char *name);
