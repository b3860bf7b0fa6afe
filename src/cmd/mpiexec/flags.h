/* mpiexec's flags, and the variables and MCA parameters that stand for some of them. */
#pragma once

#include "cmd/mpiexec/options.h"

/* Takes the flag at `*cursor` with its values. It exits after --help and --version. */
int flag_take(char ***cursor, struct program *program);

/* Takes a variable or an MCA parameter, if it stands for a flag. With `is_default`, it yields to what came before. */
int flag_take_alias(const char *name, const char *value, bool is_default, bool *is_known);

/* Takes every variable that stands for a flag which the command line has not given. */
int flags_take_variables(void);
