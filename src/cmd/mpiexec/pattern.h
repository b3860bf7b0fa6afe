/* The patterns of labels and of output files. They know Hydra's marks, and four more:
 *
 *     %r rank     %h host     %p node's number     %g 0, the job's number     %t seconds since the start     %% '%'
 *     %R rank, as wide as the highest     %s stdout or stderr     %c and %T the time, as Open MPI and Intel write it */
#pragma once

#include "base/text.h"

/* A failure names the `flag`. */
int pattern_check(const char *pattern, const char *flag);

/* Whether it has one of the `marks`, such as "rR". It may be NULL. */
bool pattern_has(const char *pattern, const char *marks);

/* Appends it for a rank of this host. */
void pattern_expand(struct text *text, const char *pattern, int rank, bool is_errors);

/* Appends output, with options.label before each line. `is_midline` says where the output begins. */
void pattern_label(struct text *text, const char *bytes, size_t length, bool is_midline, int rank, bool is_errors);
