/* Starting another program, which gets only the descriptors that are meant for it. */
#pragma once

#include <sys/types.h>

enum { PROGRAM_DESCRIPTORS = 4 };

/* Its descriptor i is the caller's descriptors[i], or /dev/null if that is not open, and it has no others. It blocks no
 * signal. Gives 0, or an error number and leaves `pid` alone. Before glibc 2.34, posix_spawn cannot close the others.
 */
int program_start(const char *path, char **arguments, char **variables, const int descriptors[], int count, pid_t *pid);
