/* A throttled sender may be waiting for a send that this process will receive only after a later one. So a process
 * that is held up while data is withheld from it raises its budget, a step at a time, until memory runs short. */
#pragma once

#include "p2p/progress/wait.h"

/* Called now and then by a thread that is held up; with no `wait` by one that tests. */
void stall_review(const struct wait *wait, int64_t now);

/* Data is withheld, and waiting will let it in. */
bool budget_may_rise(void);

/* What unexpected messages take, if data is withheld and memory is too short for more; otherwise 0. */
size_t budget_exhausted_at(void);
