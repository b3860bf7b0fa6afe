/* The plan is all that an agent needs to know of the job. It travels over the connection, so none of it meets a shell
 * or shows on a command line. */
#pragma once

#include "cmd/mpiexec/connection.h"

/* mpiexec's side. */
struct text plan_write(char **arguments);

/* An agent's side. It sets the environment, the working folder, `options`, `output_style`, and `placement` up to what
 * placement_fill adds. They keep pointers into `plan`. */
int plan_read(struct text plan, int node);
