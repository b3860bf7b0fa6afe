#include "cmd/mpiexec/launchers.h"

#include "base/error.h"
#include "cmd/mpiexec/options.h"

#include <stdlib.h>
#include <strings.h>

enum { USUAL_FAN_OUT = 8 };

const struct launcher_traits launchers[] = {
    [LAUNCHER_SSH] = {"ssh", "ssh", "-x -T", .uses_shell = true},
    [LAUNCHER_RSH] = {"rsh", "rsh", "", .uses_shell = true},
    [LAUNCHER_FORK] = {"fork", "", ""},
    [LAUNCHER_SLURM] = {"slurm", "srun", ""},
    [LAUNCHER_PBS] = {"pbs", "pbs_tmrsh", ""},
    [LAUNCHER_TORQUE] = {"torque", "pbsdsh", "-h"},
    [LAUNCHER_LSF] = {"lsf", "blaunch", "", .uses_shell = true},
    [LAUNCHER_SGE] = {"sge", "qrsh", "-inherit -V", .uses_shell = true},
    [LAUNCHER_FLUX] = {"flux", "flux", "exec -n -r"},
};

int launcher_parse(const char *name)
{
    for (enum launcher_kind kind = 0; *name && kind < LAUNCHER_UNSET; kind++)
        if (!strcasecmp(name, launchers[kind].name) || !strcasecmp(name, launchers[kind].program)) {
            options.launcher = kind;
            return OK;
        }
    return FAIL(ERR_ARG, "there is no launcher \"%s\". Give --launcher one of: " LAUNCHER_NAMES ".", name);
}

void launcher_choose(void)
{
    if (options.launcher == LAUNCHER_UNSET)
        options.launcher = getenv("SLURM_JOB_ID") && !options.launcher_program ? LAUNCHER_SLURM : LAUNCHER_SSH;
    if (!options.fan_out)
        options.fan_out = USUAL_FAN_OUT;
}
