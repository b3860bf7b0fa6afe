/* The environment of the ranks: mpiexec's own, then the command line's variables, then the ABI's. */
#pragma once

#include "cmd/mpiexec/options.h"

/* In an agent: exchanges the environment of its login for mpiexec's. */
void environment_replace(char **variables);

/* Remembers mpiexec's environment as it is now, checks every program's settings, and finds its ABI. */
int environment_prepare(void);

/* Has every host's ranks inherit that NAME=VALUE too, and keeps the pointer. */
void environment_add(char *variable);

/* Whether the job's programs are to run on Godwit, whichever MPI they were built for. */
bool environment_swaps(void);

/* The value that a program's flags, the job's or else mpiexec's environment give a variable, or NULL if it is empty.
 * `program` may be NULL. */
const char *environment_value(const struct program *program, const char *name);

/* Gives this process a program's environment. Whatever it has set since environment_prepare is gone. */
void environment_enter(const struct program *program);

/* What to add to the report that a rank of the program exited with `status`. It may be empty. */
const char *environment_explain_exit(const struct program *program, int status);

/* mpiexec's environment, and the one that this process was started with. Both end with NULL. */
char **environment_inherited(void);
char **environment_of_login(void);
