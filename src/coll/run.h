/* Running a schedule over point-to-point messages. After a step fails, as a truncated message does, the schedule
 * still runs to its end, so that no other rank is left waiting, and then gives the first error. Lack of memory never
 * gets this far: it ends the job while the schedule is built. */
#pragma once

#include "coll/sched.h"

struct request;

/* Runs it to the end. It is left as it was, to be run again. */
int sched_run(struct sched *s);

/* The same, and clears it. */
int sched_run_once(struct sched *s);

/* Moves the schedule into a new request, which takes the team's next tag. Unless persistent, it starts at once. */
struct request *sched_request(struct sched *s, bool persistent);
