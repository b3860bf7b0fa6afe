/* What the library, the commands and the loader's audit module all know of how Godwit replaces another MPI.
 * abi/audit/audit.c has the design. */
#pragma once

#include "base/compiler.h"

/* The module's path from the prefix. The loader skips in silence one whose whole path reaches the limit. */
#define AUDIT_MODULE "/lib/godwit/audit.so"
enum { AUDIT_PATH_LIMIT = 255 };

/* What valgrind must be told of the module. */
#define AUDIT_SUPPRESSIONS "/lib/godwit/audit.supp"

/* The ABI that the user named, for programs that open libmpi.so. It outlasts audit_withdraw, so spawned jobs have it.
 */
#define AUDIT_ABI_VARIABLE "PMI_GODWIT_ABI"

/* How the name begins of a library that holds some MPI's C functions, or changes the meaning of their arguments. */
#define AUDIT_MPI_STEMS "libmpi.so", "libmpich.so", "libmpi_abi.so", "libmpi_ilp64.so"

bool audit_is_mpi(const char *name);

/* Takes the module out of this process's environment, so that the programs it starts keep their own MPI. */
void audit_withdraw(void);

/* Fails if this process has loaded an MPI besides this one. */
int audit_check_alone(void);
