/* The files that flags send the ranks' output to. */
#pragma once

#include "base/compiler.h"

/* In mpiexec: makes a file that all hosts share its own standard output or error, so that it has one writer. */
int logs_redirect(void);

/* Whether each host writes that kind of output to files of its own. */
bool logs_take(bool is_errors);

/* Creates or empties the files of this host's ranks, and their folders. */
int logs_open(void);

/* No bytes mean that nothing more will come. Returns 0, or the errno of a write that failed. */
int logs_write(int local_rank, bool is_errors, const char *bytes, size_t length);
