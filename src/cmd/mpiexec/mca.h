/* Open MPI's MCA parameters, as far as Godwit has something that they could mean. Those that stand for a flag are in
 * the table of flags; those here choose the network. */
#pragma once

#include "base/compiler.h"

/* Takes one parameter, or has it noted as ignored. */
int mca_take(const char *name, const char *value);

/* Takes a file of --tune. */
int mca_take_file(const char *path);

/* Takes the variables OMPI_MCA_* and PRTE_MCA_*, which yield to the command line. */
int mca_take_variables(void);

/* The name without such a prefix. */
const char *mca_parameter_name(const char *name);

/* Turns the parameters into settings. */
int mca_finish(void);

/* Prints the note about the fabric, and fails if the placed ranks have no way left to each other. */
int mca_check(void);

/* Whether a list of components, such as "^slurm", rules out the scheduler of this allocation. */
bool mca_excludes_scheduler(const char *list);
