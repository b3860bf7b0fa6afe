/* Starts an agent on another node, by way of one of launchers.h. */
#pragma once

#include "cmd/mpiexec/launchers.h"
#include "cmd/mpiexec/tunnel.h"

#include <sys/types.h>

#define AGENT_OPTION "--agent"

/* The launcher's name, for messages. */
const char *launch_name(enum launcher_kind kind);

/* The signal that makes a launcher give up. */
int launch_stop_signal(void);

/* Returns the launcher's id and this side's ends of its standard descriptors, or -1 with errno set. An agent that is to
 * call back has a `ticket`. */
pid_t launch_agent(enum launcher_kind kind, const char *host, const char *ticket, int ends[TUNNEL_COUNT]);
