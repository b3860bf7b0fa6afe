#include "cmd/mpiexec/environment.h"

#include "base/audit.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

static struct variables inherited;
static char **login;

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
            if (text_begins_with(*variable, names[i]))
                putenv(*variable);
}

void environment_add(char *variable)
{
    int at = 0;

    while (at < inherited.count && strncmp(inherited.items[at], variable, strcspn(variable, "=") + 1) != 0)
        at++;
    inherited.count = MAX(inherited.count, at + 1);
    inherited.items = memory_resize(inherited.items, (size_t)inherited.count + 1, sizeof *inherited.items);
    inherited.items[inherited.count] = NULL;
    inherited.items[at] = variable;
}

static void variables_put(const struct variables *variables)
{
    for (int i = 0; i < variables->count; i++)
        putenv(variables->items[i]);
}

static void user_variables_enter(const struct program *program)
{
    clearenv();
    variables_put(&inherited);
    variables_put(&options.variables);
    variables_put(&program->variables);
    if (program->folder)
        setenv("PWD", program->folder, true);
    audit_withdraw();
}

bool environment_swaps(void)
{
    return !options.abi || strcmp(options.abi, "none") != 0;
}

static int swap_enter_for(const struct program *program)
{
    return environment_swaps() && (options.abi || !program->swap.is_own) ? swap_enter(options.abi, false) : OK;
}

static int abi_check(struct program *program)
{
    struct swap *swap = &program->swap;

    if (!environment_swaps())
        return OK;
    if (options.abi && !swap_abi_named(options.abi))
        return FAIL(ERR_ARG, "there is no ABI \"%s\". Give --abi one of: mpich, openmpi, standard, none.", options.abi);
    TRY(swap_examine(program->arguments[0], program->folder, swap));
    if (swap->abi && options.abi && strcmp(swap->abi, options.abi) != 0)
        return FAIL(ERR_ARG, "%s needs %s, whose ABI is %s and not %s. Leave out --abi.", program->arguments[0],
                    swap->library, swap->abi, options.abi);
    if (!swap->abi)
        swap->abi = options.abi;
    return swap_enter_for(program);
}

int environment_prepare(void)
{
    if (login && options.launcher == LAUNCHER_SLURM)
        node_variables_keep();
    while (environ[inherited.count])
        inherited.count++;
    inherited.items = memory_copy(environ, ((size_t)inherited.count + 1) * sizeof *environ);
    for (int i = 0; i < options.program_count; i++) {
        user_variables_enter(&options.programs[i]);
        TRY(settings_load());
        TRY(abi_check(&options.programs[i]));
    }
    return OK;
}

void environment_enter(const struct program *program)
{
    user_variables_enter(program);
    swap_enter_for(program);
}

const char *environment_explain_exit(const struct program *program, int status)
{
    static char *explanation;

    if (status != STATUS_NOT_FOUND || !program->swap.abi || program->swap.is_own)
        return "";
    if (!explanation) {
        environment_enter(program);
        explanation = swap_explain_refusal(program->arguments[0], program->folder, &program->swap);
    }
    return explanation;
}

char **environment_inherited(void)
{
    return inherited.items;
}

char **environment_of_login(void)
{
    return login ? login : inherited.items;
}
