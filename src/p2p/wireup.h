/* Wire-up: a job's ranks compare settings, share the node's segment and choose a network. That needs all of them, but
 * MPI_Session_init is local. So a process that begins with a session goes on alone, with a segment of its own for
 * messages to itself, while a thread waits for the others and then wires up. */
#pragma once

#include "base/compiler.h"

int wireup_run(void);

/* `ended` runs under the lock, on that thread, after a wire-up that succeeded. */
int wireup_run_later(int (*ended)(void));

bool wireup_is_pending(void);

/* Waits for at most that many nanoseconds, or FOREVER, and gives the wire-up's error if it has failed. */
int wireup_await(int64_t limit);
