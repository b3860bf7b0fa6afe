#include "cmd/mpiexec/takers.h"

#include "base/error.h"
#include "base/settings.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/mca.h"
#include "cmd/mpiexec/pattern.h"

#include <stdio.h>
#include <strings.h>

enum { TIMEOUT_LIMIT = 1000 * 1000 * 1000 };

int text_take(const struct use *use)
{
    *(const char **)use->field = use->value;
    return OK;
}

int truth_take(const struct use *use)
{
    return truth_parse(use->value, use->name, use->field);
}

int count_take(const struct use *use)
{
    return count_parse(use->value, "CPUs", use->name, use->field);
}

int ranks_take(const struct use *use)
{
    return count_parse(use->value, "ranks", use->name, &use->program->ranks);
}

int words_take(const struct use *use)
{
    return count_parse(use->value, "words", use->name, &use->program->words);
}

int folder_take(const struct use *use)
{
    use->program->folder = use->value;
    return OK;
}

int host_take(const struct use *use)
{
    return host_option_parse(use->value, &use->program->hosts);
}

int host_group_take(const struct use *use)
{
    return slurm_names_parse(use->value, &use->program->hosts) ? FAIL(ERR_ARG, "%s: %s", use->name, error_explanation())
                                                               : OK;
}

int hostfile_take(const struct use *use)
{
    if (use->program->hostfile && strcmp(use->program->hostfile, use->value) != 0)
        return FAIL(ERR_ARG, "a program has one hostfile. Join %s and %s.", use->program->hostfile, use->value);
    use->program->hostfile = use->value;
    return OK;
}

int hydra_hostfile_take(const struct use *use)
{
    use->program->has_hydra_hostfile = true;
    return hostfile_take(use);
}

static int pair_take(const struct use *use, struct variables *variables)
{
    return variable_add(variables, use->value, strchr(use->value, '=') ? NULL : *(*use->rest)++);
}

int env_take(const struct use *use)
{
    return pair_take(use, &use->program->variables);
}

int genv_take(const struct use *use)
{
    return pair_take(use, &options.variables);
}

int export_take(const struct use *use)
{
    bool is_for_all = !use->program || (!options.program_count && !use->program->is_from_file);

    /* Ranks inherit everything, so a bare name has nothing to add. */
    if (*use->value && !strchr(use->value, '='))
        return OK;
    return variable_add(is_for_all ? &options.variables : &use->program->variables, use->value, NULL);
}

int passed_take(const struct use *use)
{
    struct program *program = use->field ? use->field : use->program;
    char *list = value_format("%s,%s", program->passed && *program->passed != '*' ? program->passed : "", use->value);

    program->passed = *use->value == '*' ? use->value : list;
    return OK;
}

static int path_extend(struct variables *variables, const struct program *program, const char *name, const char *folder,
                       const char *below)
{
    const char *old = environment_value(program, name);

    return variable_add(variables, name, value_format("%s%s%s%s", folder, below, old ? ":" : "", old ? old : ""));
}

int path_take(const struct use *use)
{
    return path_extend(&use->program->variables, use->program, "PATH", use->value, "");
}

int prefix_take(const struct use *use)
{
    TRY(path_extend(&options.variables, NULL, "PATH", use->value, "/bin"));
    return path_extend(&options.variables, NULL, "LD_LIBRARY_PATH", use->value, "/lib");
}

int errhandler_take(const struct use *use)
{
    char name[CHOICE_LIMIT];
    int64_t choice;

    if (choice_find(INITIAL_ERRHANDLERS, use->value, &choice) && choice_name(INITIAL_ERRHANDLERS, choice, name))
        return variable_add(&use->program->variables, "GODWIT_INITIAL_ERRHANDLER", name);
    return FAIL(ERR_ARG, "there is no error handler \"%s\". Give %s one of: " INITIAL_ERRHANDLERS ".", use->value,
                use->name);
}

int interface_take(const struct use *use)
{
    return setting_imply("GODWIT_INTERFACES", use->value, use->is_default);
}

int universe_take(const struct use *use)
{
    if (!strcasecmp(use->value, "system") || !strcasecmp(use->value, "infinite"))
        return OK;
    return count_parse(use->value, "processes", use->name, &options.universe_size);
}

int timeout_take(const struct use *use)
{
    char *end;

    options.timeout = strtod(use->value, &end);
    options.timeout_source = use->is_default ? use->name : "--timeout";
    /* To Hydra, -1 is no limit. */
    if (end != use->value && !*end && options.timeout >= -use->is_default && options.timeout <= TIMEOUT_LIMIT) {
        options.timeout = MAX(options.timeout, 0);
        return OK;
    }
    return FAIL(ERR_ARG, "\"%s\" is no time. Give %s a number of seconds, or 0 for no limit.", use->value, use->name);
}

/* [[[DAYS:]HOURS:]MINUTES:]SECONDS */
static int clock_time_take(const struct use *use, char *time)
{
    static const int seconds_in[] = {1, 60, 60 * 60, 24 * 60 * 60};
    double total = 0;

    for (size_t i = 0; i < COUNT_OF(seconds_in); i++) {
        char *colon = i + 1 < COUNT_OF(seconds_in) ? strrchr(time, ':') : NULL;

        TRY(timeout_take(&(struct use){use->name, .value = colon ? colon + 1 : time}));
        total += options.timeout * seconds_in[i];
        if (!colon)
            break;
        *colon = '\0';
    }
    options.timeout = MIN(total, TIMEOUT_LIMIT);
    return OK;
}

int runtime_take(const struct use *use)
{
    static const char *const names[] = {"donotlaunch", "timeout",
                                        "report-state-on-timeout get-stack-traces fwd-environment", NULL};

    for (char *rest = value_copy(use->value); rest;) {
        char *value = strsep(&rest, ","), *name = strsep(&value, "=");
        int found = keyword_find(name, names);

        options.only_maps |= found == 0;
        if (found == 1 && value)
            TRY(clock_time_take(use, value));
        else if (found < 0 || found == 1)
            options_ignore("%s %s", use->name, name);
    }
    return OK;
}

int parameter_take(const struct use *use)
{
    if (!**use->rest)
        return FAIL(ERR_ARG, "%s %s lacks its value. Write %s NAME VALUE.", use->name, use->value, use->name);
    return mca_take(use->value, *(*use->rest)++);
}

int tune_take(const struct use *use)
{
    const char *ending = strrchr(use->value, '.');

    /* Intel MPI's flag of this name takes a binary table of algorithms, or in old versions nothing. */
    if (*use->value == '-' && use->value == (*use->rest)[-1])
        --*use->rest;
    if (*use->value == '-' || (ending && !strcmp(ending, ".dat")))
        return ignored_take(use);
    for (char *rest = value_copy(use->value); rest;)
        TRY(mca_take_file(strsep(&rest, ",")));
    return OK;
}

int launcher_take(const struct use *use)
{
    /* Slurm names itself in these variables of every job, so they must not make --launcher-exec stand for srun. */
    if (use->is_default && options.launcher_program)
        return OK;
    if (mca_excludes_scheduler(use->value))
        return launcher_parse("ssh");
    if (*use->value == '^' || strchr(use->value, ',') || !strcmp(use->value, "isolated"))
        return OK;
    /* Open MPI 4's rsh component runs ssh. */
    int failure = launcher_parse(strstr(use->name, "plm") && !strcmp(use->value, "rsh") ? "ssh" : use->value);
    if (!failure || use->program)
        return failure;
    options_ignore("%s=%s", use->name, use->value);
    return OK;
}

int scheduler_take(const struct use *use)
{
    options.ignores_allocation = !strcmp(use->value, "user") || mca_excludes_scheduler(use->value);
    return OK;
}

int launcher_exec_take(const struct use *use)
{
    char *program = value_copy(use->value), *others = strstr(program, " : ");

    /* Open MPI takes the first that it finds of several, as in "ssh : rsh". */
    if (others)
        *others = '\0';
    *(use->is_default ? &options.default_launcher_program : &options.launcher_program) = program;
    return OK;
}

int fan_out_take(const struct use *use)
{
    /* Intel MPI's ways to say that mpiexec starts all hosts itself. */
    if (!strcmp(use->value, "-1") || (use->is_default && !strcmp(use->value, "0"))) {
        options.fan_out = RANK_LIMIT;
        return OK;
    }
    return count_parse(use->value, "hosts", use->name, &options.fan_out);
}

int per_host_take(const struct use *use)
{
    if (use->is_default && (policy.per_host || policy.per_object))
        return OK;
    policy.counts_slots = !strcmp(use->value, "all") || !strcmp(use->value, "allcores");
    if (!policy.counts_slots)
        return count_parse(use->value, "ranks", use->name, &policy.per_host);
    policy.slot_level = strcmp(use->value, "all") ? LEVEL_CORE : LEVEL_HWTHREAD;
    return OK;
}

int per_node_take(const struct use *use)
{
    policy.map_level = MAX(policy.map_level, LEVEL_HOST);
    return count_parse(use->value, "ranks", use->name, &policy.per_host);
}

int bind_take(const struct use *use)
{
    return use->is_default && (policy.bind_level || policy.bind_list) ? OK : policy_bind_to(use->value);
}

int binding_take(const struct use *use)
{
    static const char *const keys[] = {"pin", "domain", "order", "cell", "map", NULL};
    static const char *const names[] = {"I_MPI_PIN", "I_MPI_PIN_DOMAIN", "I_MPI_PIN_ORDER", "I_MPI_PIN_CELL",
                                        "I_MPI_PIN_PROCESSOR_LIST"};

    if (!strchr(use->value, '='))
        return bind_take(use);
    for (char *rest = value_copy(use->value); rest && *rest;) {
        char *pair = strsep(&rest, ";"), *value = strchr(pair, '='), *key = value_copy(pair);
        int found = keyword_find(strsep(&key, "="), keys);

        if (found < 0 || !value++)
            return FAIL(ERR_ARG, "cannot bind to \"%s\". Give %s pin=, domain=, order=, cell= or map=.", pair,
                        use->name);
        if (!strcmp(keys[found], "map") && !ranges_are_good(value))
            TRY(variable_add(&options.variables, *value == '[' ? names[1] : names[found],
                             *value == '[' ? value : pair));
        else
            TRY(variable_add(&options.variables, names[found], value));
    }
    return OK;
}

int cpu_bind_take(const struct use *use)
{
    const char *value = use->value;

    if (text_begins_with(value, "verbose")) {
        options.report_bindings = true;
        value += strlen("verbose");
        if (!*value++)
            return OK;
    }
    return policy_cpu_bind(value);
}

int oversubscribe_take(const struct use *use)
{
    if (use->is_default && (policy.oversubscribes || policy.keeps_to_slots))
        return OK;
    TRY(truth_parse(use->value, use->name, &policy.oversubscribes));
    policy.keeps_to_slots = !policy.oversubscribes;
    return OK;
}

int gpus_take(const struct use *use)
{
    enum { GPU_LIMIT = 1024 };

    TRY(count_parse(use->value, "GPUs", use->name, &options.gpus_each));
    return options.gpus_each <= GPU_LIMIT ? OK : FAIL(ERR_ARG, "%s is at most %d.", use->name, GPU_LIMIT);
}

int display_take(const struct use *use)
{
    static const char *const names[] = {"bindings", "map map-devel", "allocation", "topo cpus parseable parsable",
                                        NULL};
    bool *const fields[] = {&options.report_bindings, &options.shows_map, &options.shows_slots};

    for (char *rest = value_copy(use->value); rest;) {
        char *value = strsep(&rest, ",:"), *name = strsep(&value, "=");
        int found = keyword_find(name, names);

        if (found < 0)
            return FAIL(ERR_ARG, "cannot display \"%s\". Give %s bindings, map or allocation.", name, use->name);
        if (found < (int)COUNT_OF(fields))
            *fields[found] = true;
        else
            options_ignore("%s %s", use->name, name);
    }
    return OK;
}

int readers_take(const struct use *use)
{
    options.readers = use->value;
    if (!strcmp(use->value, "all") || !strcmp(use->value, "none") || ranges_are_good(use->value))
        return OK;
    return FAIL(ERR_ARG, "\"%s\" are no ranks. Give %s none, all, a rank, or a list like 1,4-7.", use->value,
                use->name);
}

int label_take(const struct use *use)
{
    return pattern_check(options.label = use->value, use->name);
}

int file_take(const struct use *use)
{
    options.copies_to_files = false;
    return pattern_check(*(const char **)use->field = use->value, use->name);
}

/* `path` may end with ":nocopy". Each of the `endings` is a pattern, but the path is plain text. */
static int files_name(const struct use *use, char *path, const char *const endings[2])
{
    char *colon = strrchr(path, ':');

    options.copies_to_files = !colon || strcasecmp(colon, ":nocopy") != 0;
    if (!options.copies_to_files)
        *colon = '\0';
    if (!*path)
        return FAIL(ERR_ARG, "%s names no file or folder.", use->name);
    for (int i = 0; i < 2; i++) {
        struct text pattern = {0};

        for (const char *at = path; *at; at++)
            text_append(&pattern, *at == '%' ? "%%" : at, *at == '%' ? 2 : 1);
        text_print(&pattern, "%s", endings[i]);
        options.files[i] = value_copy(pattern.bytes);
        free(pattern.bytes);
    }
    return OK;
}

static const char *const folder_endings[] = {"/1/rank.%R/stdout", "/1/rank.%R/stderr"};

int output_folder_take(const struct use *use)
{
    return files_name(use, value_copy(use->value), folder_endings);
}

int output_take(const struct use *use)
{
    enum { TAG, DETAILED, RANK, TIMESTAMP, MERGE, DIRECTORY, FILENAME, NOCOPY, RAW };
    static const char *const names[] = {
        "tag tag-fullname", "tag-detailed", "rank",   "timestamp", "merge-stderr-to-stdout",
        "directory",        "filename",     "nocopy", "raw",       NULL};
    static const char *const labels[] = {"[1,%r]<%s>: ", "[1,%r][%h]<%s>: ", "[%r]<%s>: "};
    bool copies = true;

    for (char *rest = value_copy(use->value); rest;) {
        char *value = strsep(&rest, ",:"), *name = strsep(&value, "=");
        int found = keyword_find(name, names);

        if (found < 0 || !value == (found == DIRECTORY || found == FILENAME))
            return FAIL(
                ERR_ARG,
                "%s does not take \"%s\". Give it tag, tag-detailed, timestamp, merge, dir=FOLDER or file=NAME.",
                use->name, name);
        if (value)
            TRY(files_name(use, value,
                           found == DIRECTORY ? folder_endings : (const char *[]){".1.%R.out", ".1.%R.err"}));
        if (found <= RANK)
            options.label = labels[found];
        if (found == TIMESTAMP)
            options.stamp = "[%c]";
        if (found == RAW)
            options_ignore("%s raw", use->name);
        options.merges_errors |= found == MERGE;
        copies &= found != NOCOPY;
    }
    options.copies_to_files &= copies;
    return OK;
}

int ignored_take(const struct use *use)
{
    options_ignore("%s", use->name);
    return OK;
}

int version_take(const struct use *use)
{
    (void)use;
    puts("mpiexec (Godwit) " GODWIT_VERSION);
    exit(0);
}
