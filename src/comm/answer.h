/* A rank's side of the hang report: it tells mpiexec what it waits for. */
#pragma once

#include "base/compiler.h"

/* From here on, waits and tests answer mpiexec's questions. */
void answers_open(void);

/* The program has promised that while one of its threads is in MPI, no other calls it. */
extern bool threads_take_turns;
