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

    /* The agent connects to its parent (callback.h), since its standard streams are lost, labelled or cut into lines.
     * Such a launcher reaches only the allocation's hosts, and works best from the first of them. */
    bool calls_back;

    /* The variables that the scheduler sets for each host in particular, each with its '='. NULL without a scheduler.
     */
    const char *node_variables;
};

extern const struct launcher_traits launchers[LAUNCHER_UNSET];

/* Sets options.launcher. It takes the names of Hydra's -launcher and Intel's -bootstrap too. */
int launcher_parse(const char *name);

/* Once the command line has been read: settles options.launcher, its program and options.fan_out. */
void launcher_choose(void);

/* The one for that host: the job's, or ssh if the job's cannot reach it. */
enum launcher_kind launcher_for(const char *host);

/* Where its usual program is, or NULL. */
char *launcher_locate(enum launcher_kind kind);
