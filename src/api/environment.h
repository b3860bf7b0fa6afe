/* What other chapters need of the one on the environment. */
#pragma once

#include "base/info.h"

/* Sets the keys of MPI_INFO_ENV that do not depend on MPI being open. With no arguments given, it asks the kernel for
 * them. */
void environment_describe(struct info *info, int argc, char *argv[]);

/* NULL if it is no level. */
const char *thread_level_name(int level);

/* Raises `*alignment` to what the hint mpi_minimum_memory_alignment asks for. */
int arg_alignment(const struct info *hints, size_t *alignment);
