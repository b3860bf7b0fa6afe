/* Forwards the ranks' output in whole lines, and never blocks. */
#pragma once

#include "base/compiler.h"

/* What mpiexec's output leads to. Agents are told, so that ranks behave alike on all hosts. */
extern struct output_style {
    int sink_count;
    struct screen {
        int is_terminal, rows, columns;
    } screens[2]; /* by sink */
} output_style;

void output_style_find(void);

/* A source is what writes to the sinks. The first are this host's ranks, by local rank, and only they are labelled. */
void output_open(const int sink_fds[2], int sources);

/* Whether standard output and standard error are one file. */
bool output_is_merged(void);

/* Whether a rank needs a channel for each. One for both keeps their order. */
bool output_parts_errors(void);

/* What a rank's channel leads to. */
struct screen output_screen(bool is_errors);

/* Takes over the descriptors that carry a source's output; either may be -1. Only rank 0 `may_prompt`. */
void output_add(int source, bool may_prompt, int output, int errors);

/* Takes in what has been written so far, so that a note comes after the last words of those whom it is about. */
void output_collect(void);

/* Adds one line of mpiexec's own to standard error. */
void output_note(const char *text);

/* Writes what it can, and tells the loop what it waits for. Returns whether anything is left. */
bool output_advance(void);

/* The source's processes are gone, so a channel that is empty has ended, even if a stranger holds it open. */
void output_finish(int source);

/* When a reader last took something. */
int64_t output_last_write(void);

/* Whether a reader has no room for what is waiting, and a way to give up on such readers. */
bool output_is_blocked(void);
void output_drop_blocked(void);

/* From now on, output that has no reader is discarded, so that writing it kills no rank. */
void output_spare_writers(void);

/* The errno of a write that failed, or 0. The ranks find that kind of output closed. */
int output_failure(void);
