/* Stand-ins for all of a large job but rank 0. */
#pragma once

#include "base/compiler.h"

enum { NODE_RANKS = 64 };

/* Forks a PMI-1 launcher that answers at once, and leads this process to it as rank 0. That rank has a node to itself,
 * and the others have NODE_RANKS on each. Returns the launcher's count of requests, in memory that both share. */
const volatile long *launcher_start(int ranks, bool cyclic);

/* Once MPI is open, replaces the network by a mirror: what is sent to a peer comes back as if from that peer, so the
 * real protocols play both ends. A collective's receives get messages that `fill` writes, and its sends are dropped. */
void mirror_open(void (*fill)(void *data, size_t bytes));

/* Nothing is on its way. */
bool mirror_is_idle(void);
