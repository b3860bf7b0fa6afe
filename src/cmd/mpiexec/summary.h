/* mpiexec --stats. Each rank sends its figures as it closes MPI, and mpiexec adds them up. */
#pragma once

#include "boot/inquiry.h"

void summary_add(int rank, const struct summary *summary);
void summary_print(void);
