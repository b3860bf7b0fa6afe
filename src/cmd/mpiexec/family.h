/* A spawned job has an mpiexec of its own, which inherits the launcher, the hosts and the CPUs of the first. */
#pragma once

#include "cmd/mpiexec/options.h"

bool family_is_spawned(void);

/* Whether the job that spawned this one has died. It tells the loop what it waits for. */
bool family_is_orphaned(void);

/* Before the command line is parsed. Returns it, with any inherited options in front. */
char **family_inherit(char **arguments);

/* The inherited hosts, from the first free slot on. It adds nothing if there are none. */
int family_hosts(struct host_list *list);

/* Names one of the job's hosts, whether or not it gets a rank. */
void family_add_host(const char *name, int64_t slots);

/* Once the ranks are placed: leaves word for the jobs that they may spawn. */
void family_bequeath(void);
