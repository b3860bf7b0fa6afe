/* The ways to start an agent on another host, and which of them a job uses. */
#pragma once

#include "base/compiler.h"

enum launcher_kind {
    LAUNCHER_SSH,
    LAUNCHER_RSH,
    LAUNCHER_FORK,
    LAUNCHER_SLURM,
    LAUNCHER_PBS,
    LAUNCHER_TORQUE,
    LAUNCHER_LSF,
    LAUNCHER_SGE,
    LAUNCHER_FLUX,
    LAUNCHER_UNSET,
};

#define LAUNCHER_NAMES "ssh|rsh|fork|slurm|pbs|torque|lsf|sge|flux"

struct launcher_traits {
    const char *name;
    const char *program; /* which serves as a name too */
    const char *options; /* those before the host */
    bool uses_shell;     /* the command passes through one on the other host */
};

extern const struct launcher_traits launchers[LAUNCHER_UNSET];

/* Sets options.launcher. It takes the names of Hydra's -launcher and Intel's -bootstrap too. */
int launcher_parse(const char *name);

/* Once the command line has been read: settles options.launcher and options.fan_out, where it did not. */
void launcher_choose(void);
