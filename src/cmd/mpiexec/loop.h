/* mpiexec's one place to wait. Before each wait, every part says afresh what it is waiting for. */
#pragma once

#include "base/descriptor.h"

#include <poll.h>

#define NEVER INT64_MAX

/* Ignores a negative `fd`. `ready` may be NULL, and must allow for an earlier callback having closed the descriptor. */
void loop_watch(int fd, short events, void (*ready)(void *), void *subject);

/* Whether clock_now has reached `time`. If it has not, the next wait ends then. */
bool loop_due(int64_t time);

/* Sleeps until something is ready or due, and runs the callbacks in the order in which they were given. */
void loop_wait(void);

/* Lets go of standard input, and keeps its number taken. */
void input_close(void);

/* Whether it is a terminal that this process is in the background of. Reading it would stop mpiexec, though the ranks
 * may never want input. */
bool input_is_barred(int fd);
