/* A job's ranks meet once: they compare settings, share the node's segment and choose a network. That needs all of
 * them, but MPI_Session_init is local. So a process that begins with a session goes on alone, with a segment of its
 * own for messages to itself, while a thread waits for the others and then holds the meeting. */
#pragma once

#include "base/compiler.h"

int meeting_hold(void);

/* `ended` runs under the lock, on that thread, after a meeting that succeeded. */
int meeting_hold_later(int (*ended)(void));

bool meeting_is_pending(void);

/* Waits for at most that many nanoseconds, or FOREVER, and gives the meeting's error if it has failed. */
int meeting_await(int64_t limit);
