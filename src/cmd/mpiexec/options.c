/* The command line: one or more groups of flags, a program and its arguments, joined by ":". The lines of a config file
 * are such groups too. Variables then fill in what no flag has said. */
#include "cmd/mpiexec/options.h"

#include "base/clock.h"
#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/flags.h"
#include "cmd/mpiexec/mca.h"
#include "cmd/mpiexec/rankfile.h"
#include "cmd/mpiexec/textfile.h"

#include <errno.h>

struct options options = {.launcher = LAUNCHER_UNSET, .readers = "0"};

static struct program pending; /* its flags so far */
static struct variables implied;
static struct text ignored;

int variable_add(struct variables *variables, const char *text, const char *value)
{
    if (!*text || *text == '=')
        return FAIL(ERR_ARG, "\"%s\" names no variable. Write NAME=VALUE.", text);
    if (!strchr(text, '=') && !value)
        return FAIL(ERR_ARG, "the variable %s has no value. Write %s=VALUE.", text, text);
    variables->items = memory_resize(variables->items, (size_t)variables->count + 1, sizeof *variables->items);
    variables->items[variables->count++] = strchr(text, '=') ? memory_string(text) : text_format("%s=%s", text, value);
    return OK;
}

int setting_imply(const char *name, const char *value, bool is_default)
{
    return is_default && environment_value(NULL, name) ? OK : variable_add(&implied, name, value);
}

static void variables_prepend(struct variables *variables, const struct variables *first)
{
    if (!first->count)
        return;
    variables->items = memory_resize(variables->items, (size_t)variables->count + (size_t)first->count, sizeof(char *));
    memmove(variables->items + first->count, variables->items, (size_t)variables->count * sizeof(char *));
    memcpy(variables->items, first->items, (size_t)first->count * sizeof(char *));
    variables->count += first->count;
}

void options_ignore(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    text_print(&ignored, "%s%s", ignored.length ? ", " : "", text);
    free(text);
}

void options_report_ignored(void)
{
    if (ignored.length)
        error_report("these ask for something that Godwit does not have, and are ignored: %s.", ignored.bytes);
}

int options_resolve_folders(void)
{
    for (struct program *program = options.programs; program < options.programs + options.program_count; program++) {
        const char *text = program->folder;

        if (!text || (*text == '/' && !program->runs_here))
            continue;
        program->folder = *text ? realpath(value_format("%s/.", text), NULL) : NULL;
        if (!program->folder)
            return FAIL(ERR_ARG, "cannot enter \"%s\": %s. Check -wdir.", text, strerror(*text ? errno : ENOENT));
    }
    return OK;
}

static void program_add(char **first, size_t count)
{
    options.programs = memory_grow(options.programs, (size_t)options.program_count, sizeof pending);
    pending.arguments = memory_copy(first, (count + 1) * sizeof *first);
    pending.arguments[count] = NULL;
    options.programs[options.program_count++] = pending;
    pending = (struct program){0};
}

static int groups_parse(char **words, bool is_line);

static int line_parse(char **words)
{
    return groups_parse(words, true);
}

/* The flags beside the file's name hold for all its programs. */
static int config_parse(void)
{
    const char *path = options.config_file;

    options.config_file = NULL;
    if (!options.program_count) {
        pending.passed = pending.passed ? pending.passed : options.common.passed;
        options.common = pending;
        pending = (struct program){0};
    }
    return textfile_split(path, "config file", line_parse);
}

/* A line may hold only flags, which then belong to the next program. */
static int groups_parse(char **words, bool is_line)
{
    for (bool more = true; more; more = *words++) {
        pending.is_from_file = is_line;
        while (*words && **words == '-' && strcmp(*words, "--") != 0)
            TRY(flag_take(&words, &pending));

        const char *config = options.config_file;
        if (config && is_line)
            return FAIL(ERR_ARG, "a config file cannot name another. Join the two.");
        if (config)
            TRY(config_parse());
        if (*words && !strcmp(*words, "--"))
            words++;

        char **first = words;
        while (*words && (words - first < pending.words || strcmp(*words, ":") != 0))
            words++;
        if (options.program_count == RANK_LIMIT)
            return FAIL(ERR_ARG, "a job has at most %d ranks. Name fewer programs.", RANK_LIMIT);
        if (words > first)
            program_add(first, (size_t)(words - first));
        else if (config && !options.program_count)
            return FAIL(ERR_ARG, "%s names no program. Write one a line, as -n 4 ./program.", config);
        else if (is_line ? pending.ranks : !config)
            return FAIL(ERR_ARG, "a program is missing. Write mpiexec -n 4 ./program, or see mpiexec --help.");
    }
    return OK;
}

/* The other variables of Intel MPI, MVAPICH and MPICH that would move ranks or change their output. */
static void variables_check(void)
{
    static const char *const names[] = {
        "I_MPI_PIN_PROCS",           "I_MPI_PIN_RESPECT_CPUSET",
        "I_MPI_JOB_STARTUP_TIMEOUT", "I_MPI_JOB_TIMEOUT_SIGNAL",
        "I_MPI_HYDRA_ENV",           "I_MPI_GTOOL",
        "I_MPI_BIND_NUMA",           "MV2_CPU_BINDING_POLICY",
        "MV2_CPU_BINDING_LEVEL",     "HYDRA_MEMBIND",
        "HYDRA_CONFIG_FILE",         "HYDRA_ENV",
        "MPIEXEC_PREFIX_STDOUT",     "MPIEXEC_PREFIX_STDERR",
        "MPIEXEC_PREFIX_DEFAULT",    "MPIEXEC_TIMEOUT_SIGNAL",
        "MPIEXEC_PORT_RANGE",        "I_MPI_PORT_RANGE",
        "I_MPI_HYDRA_HOSTS_GROUP",   "I_MPI_HBW_POLICY",
        "I_MPI_OFFLOAD_CELL_LIST",   "I_MPI_OFFLOAD_DEVICES",
        "I_MPI_OFFLOAD_DOMAIN",      "I_MPI_FAULT_CONTINUE",
        "MV2_HYBRID_BINDING_POLICY", "MVP_CPU_MAPPING",
        "MVP_CPU_BINDING_POLICY",    "MVP_CPU_BINDING_LEVEL",
        "MVP_ENABLE_AFFINITY",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (environment_value(options.programs, names[i]))
            options_ignore("%s", names[i]);
}

static void programs_complete(void)
{
    static char *nothing[] = {"true", NULL};

    for (struct program *program = options.programs; program < options.programs + options.program_count; program++) {
        program->ranks = program->ranks ? program->ranks : options.common.ranks;
        program->folder = program->folder ? program->folder : options.common.folder;
        program->passed = program->passed ? program->passed : options.common.passed;
        variables_prepend(&program->variables, &options.common.variables);
        if (options.only_maps) {
            free(program->arguments);
            program->arguments = nothing;
        }
    }
}

static void output_complete(void)
{
    /* Open MPI names the stream after a time that no tag follows. */
    if (options.stamp)
        options.label = text_format("%s%s", options.stamp,
                                    options.label           ? options.label
                                    : *options.stamp == '[' ? "<%s>: "
                                                            : "");
    if (options.only_maps)
        options.files[0] = options.files[1] = NULL;
    options.report_bindings |= options.shows_map;
}

static int launcher_complete(void)
{
    if (options.only_maps)
        options.launcher = LAUNCHER_FORK;
    launcher_choose();

    const struct launcher_traits *launcher = &launchers[options.launcher];
    bool is_shell = options.launcher == LAUNCHER_SSH || options.launcher == LAUNCHER_RSH;
    if (options.launcher_program && !options.launcher_program[strspn(options.launcher_program, " \t")])
        return FAIL(ERR_ARG, "--launcher-exec names no program. Give it one that works like ssh.");
    /* Slurm puts that one, which is for srun, in every job's variables. */
    if (is_shell && options.shell_arguments && strcmp(options.shell_arguments, "--external-launcher") != 0)
        options.launcher_program =
            options.launcher_program
                ? text_format("%s %s", options.launcher_program, options.shell_arguments)
                : text_format("%s %s %s", launcher->program, launcher->options, options.shell_arguments);
    return OK;
}

int options_parse(char **arguments)
{
    options.start_time = clock_now();
    TRY(groups_parse(arguments, false));
    programs_complete();
    if (!options.ignores_variables) {
        TRY(mca_take_variables());
        TRY(flags_take_variables());
        variables_check();
    }
    TRY(mca_finish());
    variables_prepend(&options.variables, &implied);
    output_complete();
    TRY(policy_finish());
    if (policy.rankfile)
        TRY(rankfile_read());
    return launcher_complete();
}
