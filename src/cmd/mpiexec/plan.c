/* A plan is a row of terminated strings. An agent parses the command line again, so only what mpiexec has found out
 * for itself is added to that. One function lists the fields for both sides, which keeps them in step. */
#include "cmd/mpiexec/plan.h"

#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/textfile.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct pass {
    struct text plan;
    bool reads;
    size_t at;
};

static char *folder, **command, **variables;
static int file_mask;

/* Past the end, every string reads as empty. */
static char *string_pass(struct pass *pass, const char *string)
{
    if (!pass->reads) {
        text_append(&pass->plan, string, strlen(string) + 1);
        return (char *)string;
    }
    char *found = pass->plan.bytes + MIN(pass->at, pass->plan.length);
    pass->at += strlen(found) + 1;
    return found;
}

static void number_pass(struct pass *pass, int *number)
{
    char text[16];

    snprintf(text, sizeof text, "%d", *number);
    *number = (int)strtol(string_pass(pass, text), NULL, 10);
}

/* Returns the count. A list that is read ends with NULL, as one that is written must. */
static int list_pass(struct pass *pass, char ***list)
{
    int count = 0;

    while (!pass->reads && *list && (*list)[count])
        count++;
    number_pass(pass, &count);
    if (pass->reads)
        *list = memory_zeroed((size_t)count + 1, sizeof **list);
    for (int i = 0; i < count; i++)
        (*list)[i] = string_pass(pass, (*list)[i]);
    return count;
}

static void job_pass(struct pass *pass)
{
    list_pass(pass, &command);
    list_pass(pass, &variables);
    textfiles_shared.count = (size_t)list_pass(pass, &textfiles_shared.list);
    folder = string_pass(pass, folder);
    number_pass(pass, &file_mask);
    placement.node_count = list_pass(pass, &placement.names);
    placement.mapping = string_pass(pass, placement.mapping);
    number_pass(pass, &placement.universe_size);
    number_pass(pass, &placement.root_node);
    number_pass(pass, &output_style.sink_count);
    for (int i = 0; i < 2; i++) {
        number_pass(pass, &output_style.screens[i].is_terminal);
        number_pass(pass, &output_style.screens[i].rows);
        number_pass(pass, &output_style.screens[i].columns);
    }
}

static void programs_pass(struct pass *pass)
{
    number_pass(pass, (int *)&options.launcher);
    number_pass(pass, &options.fan_out);
    for (struct program *program = options.programs; program < options.programs + options.program_count; program++) {
        number_pass(pass, &program->ranks);
        if (program->folder)
            program->folder = string_pass(pass, program->folder);
    }
}

struct text plan_write(char **arguments)
{
    struct pass pass = {0};

    command = arguments;
    variables = environment_inherited();
    folder = get_current_dir_name();
    if (!folder)
        folder = "";
    umask((mode_t)(file_mask = (int)umask(0)));
    job_pass(&pass);
    programs_pass(&pass);
    return pass.plan;
}

int plan_read(struct text plan, int node)
{
    struct pass pass = {plan, .reads = true};

    job_pass(&pass);
    environment_replace(variables);
    TRY(options_parse(command));
    programs_pass(&pass);
    if (pass.at != plan.length || node < 0 || node >= placement.node_count)
        return FAIL(ERR_INTERN, "the plan is malformed. Install the same Godwit on all hosts.");
    placement.own_name = placement.names[placement.own_node = node];
    umask((mode_t)file_mask);

    int cause = chdir(folder) ? errno : 0;
    for (int i = 0; cause && i < options.program_count; i++)
        if (!options.programs[i].folder)
            return FAIL(ERR_OTHER,
                        "cannot enter mpiexec's working folder \"%s\": %s. Give -wdir one that all hosts have.", folder,
                        strerror(cause));
    return OK;
}
