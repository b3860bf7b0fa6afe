/* Finds ranks that run another MPI, because the audit module could not reach them: the MPI is linked statically or
 * under an unknown name, or the program is set-user-ID, is in a container, or had LD_AUDIT taken from it. */
#pragma once

#include "base/compiler.h"

#include <sys/types.h>

struct foreign {
    int rank;
    char *file; /* the library or program that holds the other MPI; NULL until one is found */
};

/* Takes note of a process that has greeted mpiexec as it would any launcher, and waits for the answer. */
void foreign_check_client(int rank, pid_t pid);

/* Looks over this host's processes if that is due, and tells the loop when it next is. */
struct foreign foreign_find(void);
