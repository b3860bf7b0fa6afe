#include "cmd/mpiexec/launchers.h"

#include "base/error.h"
#include "cmd/mpiexec/allocation.h"
#include "cmd/mpiexec/options.h"

#include <strings.h>
#include <unistd.h>

#define GPU_VARIABLES "CUDA_VISIBLE_DEVICES= ROCR_VISIBLE_DEVICES= GPU_DEVICE_ORDINAL= ZE_AFFINITY_MASK= "
#define PBS_VARIABLES GPU_VARIABLES "PBS_NODENUM= PBS_VNODENUM= PBS_TASKNUM= PBS_MOMPORT= PBS_NODEFILE="

enum { USUAL_FAN_OUT = 8 };

const struct launcher_traits launchers[] = {
    [LAUNCHER_SSH] = {"ssh", "ssh", "-x -T", .uses_shell = true},
    [LAUNCHER_RSH] = {"rsh", "rsh", "", .uses_shell = true},
    [LAUNCHER_FORK] = {"fork", "", .options = ""},
    [LAUNCHER_SLURM] = {"slurm", "srun",
                        "--nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --cpu-bind=none --mpi=none "
                        "--unbuffered --quiet --export=ALL",
                        .node_variables = GPU_VARIABLES "SLURMD_NODENAME="},
    [LAUNCHER_PBS] = {"pbs", "pbs_tmrsh", "", .calls_back = true, PBS_VARIABLES},
    [LAUNCHER_TORQUE] = {"torque", "pbsdsh", "-h", .calls_back = true, PBS_VARIABLES},
    [LAUNCHER_LSF] = {"lsf", "blaunch", "", .uses_shell = true, .calls_back = true, GPU_VARIABLES},
    [LAUNCHER_SGE] = {"sge", "qrsh", "-inherit -nostdin -V", .uses_shell = true, .calls_back = true,
                      GPU_VARIABLES "HOSTNAME= QUEUE= SGE_BINDING= SGE_JOB_SPOOL_DIR="},
    [LAUNCHER_FLUX] = {"flux", "flux", "exec -n -r", .calls_back = true, "FLUX_URI="},
};

int launcher_parse(const char *name)
{
    /* That is Open MPI's name. */
    if (!strcmp(name, "tm"))
        name = "pbs";
    for (enum launcher_kind kind = 0; *name && kind < LAUNCHER_UNSET; kind++)
        if (!strcasecmp(name, launchers[kind].name) || !strcasecmp(name, launchers[kind].program)) {
            options.launcher = kind;
            return OK;
        }
    return FAIL(ERR_ARG, "there is no launcher \"%s\". Give --launcher one of: " LAUNCHER_NAMES ".", name);
}

static const char *value_of(const char *name, const char *otherwise)
{
    return getenv(name) ? getenv(name) : otherwise;
}

/* A job's PATH often lacks the scheduler's own folder. */
static char *folders_of(enum launcher_kind kind)
{
    const char *path = value_of("PATH", "");

    if (kind == LAUNCHER_PBS)
        return value_format("%s:%s/bin", path, value_of("PBS_EXEC", "/opt/pbs"));
    if (kind == LAUNCHER_SGE && getenv("SGE_ROOT"))
        return value_format("%s:%s/bin/%s", path, getenv("SGE_ROOT"), value_of("ARC", ""));
    return value_format("%s:%s", path, kind == LAUNCHER_LSF ? value_of("LSF_BINDIR", "") : "");
}

char *launcher_locate(enum launcher_kind kind)
{
    char *rest;

    for (char *folder = strtok_r(folders_of(kind), ":", &rest); folder; folder = strtok_r(NULL, ":", &rest)) {
        char *path = value_format("%s/%s", folder, launchers[kind].program);

        if (!access(path, X_OK))
            return path;
    }
    return NULL;
}

/* Scripts name a scheduler's command where other MPIs expect ssh. */
static enum launcher_kind launcher_running(const char *command, enum launcher_kind otherwise)
{
    char *first = value_format("%.*s", (int)strcspn(command, " \t"), command);
    enum launcher_kind kind = 0;

    while (kind < LAUNCHER_UNSET && !(launchers[kind].calls_back && !strcmp(basename(first), launchers[kind].program)))
        kind++;
    return kind < LAUNCHER_UNSET ? kind : otherwise;
}

void launcher_choose(void)
{
    enum launcher_kind own = allocation_launcher(), kind = options.launcher;

    /* Slurm names itself in variables that stay set in a Flux instance inside its job. */
    if (kind == LAUNCHER_SLURM && own == LAUNCHER_FLUX)
        kind = LAUNCHER_UNSET;

    bool is_default = kind == LAUNCHER_UNSET;

    if (is_default)
        kind = own == LAUNCHER_UNSET || options.launcher_program ||
                       (options.default_launcher_program && own != LAUNCHER_SLURM)
                   ? LAUNCHER_SSH
                   : own;
    if (kind == LAUNCHER_SSH || kind == LAUNCHER_RSH) {
        if (!options.launcher_program)
            options.launcher_program = options.default_launcher_program;
        kind = options.launcher_program ? launcher_running(options.launcher_program, kind) : kind;
    }
    if (launchers[kind].calls_back && !options.launcher_program) {
        /* OpenPBS has a pbsdsh too, but it takes no host's name. */
        if (kind == LAUNCHER_PBS || kind == LAUNCHER_TORQUE)
            kind = !launcher_locate(LAUNCHER_PBS) && launcher_locate(LAUNCHER_TORQUE) ? LAUNCHER_TORQUE : LAUNCHER_PBS;
        if (is_default && !launcher_locate(kind))
            kind = LAUNCHER_SSH;
    }
    options.launcher = kind;
    if (!options.fan_out)
        options.fan_out = launchers[kind].calls_back ? RANK_LIMIT : USUAL_FAN_OUT;
}

enum launcher_kind launcher_for(const char *host)
{
    bool is_picky =
        launchers[options.launcher].calls_back && (!options.launcher_program || options.launcher == LAUNCHER_FLUX);

    return is_picky && !allocation_find(host) ? LAUNCHER_SSH : options.launcher;
}
