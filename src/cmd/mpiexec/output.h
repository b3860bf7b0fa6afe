/* Forwards the ranks' output in whole lines, and never blocks. */
#pragma once

#include "base/compiler.h"

void output_open(void);

/* Whether standard output and standard error are one file. A rank then gets one channel, which keeps their order. */
bool output_is_merged(void);

/* Takes over the descriptors that carry a rank's output. `errors` is -1 if they are merged. */
void output_add(int rank, int output, int errors);

/* Takes in what a rank has written so far, so that a note about it comes after its last words. */
void output_collect(int rank);

/* Adds one line of mpiexec's own to standard error. */
void output_note(const char *text);

/* Writes what it can, and tells the loop what it waits for. Returns whether anything is left. */
bool output_advance(void);

/* No rank is left, so a channel that is empty has ended, even if a stranger holds it open. */
void output_finish(void);

/* When a reader last took something. */
int64_t output_last_write(void);

/* The errno of a write that failed, or 0. The ranks find that kind of output closed. */
int output_failure(void);
