/* How and when this host's processes end: first by a signal that they may catch, and later by SIGKILL.
 *
 * A job that has failed gets a second between the two. One that was signalled from outside winds up: it gets
 * GODWIT_GRACE_PERIOD, to write a checkpoint, and nothing that happens to one rank shortens that for the others. */
#pragma once

#include "base/compiler.h"

/* Begins to end, unless that has begun. With SIGKILL it ends at once, even a job that winds up. */
void ending_begin(int signal_number);

/* This also lengthens an end that has begun: a scheduler's signal may reach a rank before it reaches mpiexec. */
void ending_wind_up(int signal_number);

/* All ranks have ended. What they leave running, such as a compressor on their output, gets time to finish. */
void ending_allow_leftovers(void);

bool job_is_ending(void);
bool job_winds_up(void);

/* When it began to end. */
int64_t ending_time(void);

/* Notes that this very process got a signal to end. True if it is a second one, and no mere echo of the first. */
bool ending_note_signal(void);

/* Whether this process has got such a signal, or gets one in the next moment, for which it waits. */
bool ending_was_signalled(void);

/* Sends the signals that are due. True when it kills. */
bool ending_advance(bool has_keeper);
