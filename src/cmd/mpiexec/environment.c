#include "cmd/mpiexec/environment.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "cmd/prefix.h"

#include <string.h>
#include <unistd.h>

static struct variables inherited;
static char **login;
static char *abi_folder, *abi_library;

static int abi_find(const char *abi)
{
    bool standard = !strcmp(abi, "standard");

    if (!standard && strcmp(abi, "mpich") != 0 && strcmp(abi, "openmpi") != 0)
        return FAIL(ERR_ARG, "there is no ABI \"%s\". Give --abi one of: mpich, openmpi, standard.", abi);
    abi_folder = standard ? text_format("%s/lib", prefix_find()) : text_format("%s/lib/godwit/%s", prefix_find(), abi);
    abi_library = text_format("libgodwit-%s.so", abi);
    if (strpbrk(abi_folder, ":;"))
        return FAIL(ERR_ARG, "LD_LIBRARY_PATH cannot hold %s. Move Godwit to a path without : or ;.", abi_folder);

    char *path = text_format("%s/%s", abi_folder, abi_library);
    int failure = access(path, R_OK) ? FAIL(ERR_ARG, "cannot read %s. Build or install all of Godwit.", path) : OK;
    free(path);
    return failure;
}

void environment_replace(char **variables)
{
    login = environ;
    environ = variables;
}

/* What Slurm has set for this node in particular must not be overwritten by the first node's. */
static void node_variables_keep(void)
{
    static const char *const names[] = {"SLURMD_NODENAME=", "CUDA_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES="};

    for (char **variable = login; *variable; variable++)
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (!strncmp(*variable, names[i], strlen(names[i])))
                putenv(*variable);
}

int environment_prepare(void)
{
    if (login && options.launcher == LAUNCHER_SLURM)
        node_variables_keep();
    while (environ[inherited.count])
        inherited.count++;
    inherited.items = memory_copy(environ, ((size_t)inherited.count + 1) * sizeof *environ);
    if (options.abi)
        TRY(abi_find(options.abi));
    for (int i = 0; i < options.program_count; i++) {
        environment_enter(&options.programs[i]);
        TRY(settings_load());
    }
    return OK;
}

static void variables_put(const struct variables *variables)
{
    for (int i = 0; i < variables->count; i++)
        putenv(variables->items[i]);
}

static void list_join(const char *name, const char *item, bool in_front)
{
    const char *old = getenv(name);
    char *joined = old && *old ? text_format("%s:%s", in_front ? item : old, in_front ? old : item) : NULL;

    setenv(name, joined ? joined : item, true);
    free(joined);
}

void environment_enter(const struct program *program)
{
    clearenv();
    variables_put(&inherited);
    variables_put(&options.variables);
    variables_put(&program->variables);
    if (program->folder)
        setenv("PWD", program->folder, true);
    if (!abi_folder)
        return;
    /* Only a preloaded library beats a program's DT_RPATH. LD_PRELOAD splits at spaces, so it gets a bare name that
     * LD_LIBRARY_PATH resolves. It goes last, behind any profiler that wraps MPI. */
    list_join("LD_LIBRARY_PATH", abi_folder, true);
    list_join("LD_PRELOAD", abi_library, false);
}

char **environment_inherited(void)
{
    return inherited.items;
}

char **environment_of_login(void)
{
    return login ? login : inherited.items;
}
