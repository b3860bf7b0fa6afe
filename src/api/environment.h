/* What the chapter on info objects needs of the one on the environment. */
#pragma once

#include "base/info.h"

/* Sets the keys of MPI_INFO_ENV that are known by now. With no arguments given, it asks the kernel for them. */
void environment_describe(struct info *info, int argc, char *argv[]);
