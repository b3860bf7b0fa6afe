/* Starts an agent on another node, by way of a launcher: ssh, srun, or none at all for a forked one. */
#pragma once

#include "cmd/mpiexec/tunnel.h"

#include <sys/types.h>

#define AGENT_OPTION "--agent"

/* The launcher's name, for messages. */
const char *launch_name(void);

/* The signal that makes a launcher give up. */
int launch_stop_signal(void);

/* Returns the launcher's id and this side's ends of its standard descriptors, or -1 with errno set. */
pid_t launch_agent(const char *host, int ends[TUNNEL_COUNT]);
