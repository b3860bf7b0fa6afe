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
    /* A topology that a site has saved describes one host. */
    for (char **variable = login; *variable; variable++)
        if (text_begins_with(*variable, "HWLOC_XMLFILE=") || text_begins_with(*variable, "HWLOC_SYNTHETIC="))
            putenv(*variable);
}

static const char *variable_find(char *const variables[], int count, const char *name)
{
    while (count--)
        if (text_begins_with(variables[count], name) && variables[count][strlen(name)] == '=')
            return variables[count] + strlen(name) + 1;
    return NULL;
}

const char *environment_value(const struct program *program, const char *name)
{
    const char *value = program ? variable_find(program->variables.items, program->variables.count, name) : NULL;

    if (!value)
        value = variable_find(options.variables.items, options.variables.count, name);
    if (!value)
        value = inherited.items ? variable_find(inherited.items, inherited.count, name) : getenv(name);
    return value && *value ? value : NULL;
}

/* What the scheduler has set for this node in particular must not be overwritten by the first node's. */
static void node_variables_keep(void)
{
    static struct words names;

    words_add_each(&names, launchers[options.launcher].node_variables);
    for (char **variable = login; *variable; variable++)
        for (size_t i = 0; i < names.count; i++)
            if (text_begins_with(*variable, names.list[i]))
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

static bool list_names(const char *list, const char *variable)
{
    for (size_t length; list && *list; list += length + !!list[length])
        if ((length = strcspn(list, ",")) && !strncmp(list, variable, length) && variable[length] == '=')
            return true;
    return false;
}

static bool variable_is_passed(const struct program *program, const char *variable)
{
    /* Without the basic ones, a rank would lack what any login has. */
    return !list_names(options.withheld, variable) &&
           (!program->passed || *program->passed == '*' || list_names(program->passed, variable) ||
            list_names("PATH,LD_LIBRARY_PATH,HOME,USER,LOGNAME,SHELL,TMPDIR", variable) ||
            text_begins_with(variable, "GODWIT_") || text_begins_with(variable, "PMI_GODWIT"));
}

/* mpiexec itself goes on reading its variables until the ranks start, so only they get fewer. */
static void user_variables_enter(const struct program *program, bool is_for_rank)
{
    clearenv();
    for (int i = 0; i < inherited.count; i++)
        if (!is_for_rank || variable_is_passed(program, inherited.items[i]))
            putenv(inherited.items[i]);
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
    if (login && launchers[options.launcher].node_variables)
        node_variables_keep();
    while (environ[inherited.count])
        inherited.count++;
    inherited.items = memory_copy(environ, ((size_t)inherited.count + 1) * sizeof *environ);
    for (int i = 0; i < options.program_count; i++) {
        user_variables_enter(&options.programs[i], false);
        TRY(settings_load());
        TRY(abi_check(&options.programs[i]));
    }
    return OK;
}

void environment_enter(const struct program *program)
{
    user_variables_enter(program, true);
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
