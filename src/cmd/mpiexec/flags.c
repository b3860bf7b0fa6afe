/* One table holds every flag. It drives the parser, and writes --help, the manual page and the table in docs/flags.md.
 * A flag takes one dash or two, and its first value either as the next word or after "=". */
#include "cmd/mpiexec/flags.h"

#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/mca.h"
#include "cmd/mpiexec/takers.h"

#include <ctype.h>
#include <stdio.h>

struct flag {
    const char *names;               /* with blanks between them; NULL for a heading */
    const char *value;               /* its name in the help, or NULL if the flag takes none */
    const char *help;                /* in Markdown */
    taker *take;                     /* NULL if there is nothing to do */
    void *field;                     /* for the taker */
    const char *form;                /* what the taker gets in place of the value, which "%" stands for */
    const char *aliases;             /* variables, in capitals, and MCA parameters */
    int (*parse)(const char *value); /* in place of `take`, if only the value matters */
};

static taker help_take;

static const struct flag flags[] = {
    {.help = "Programs. These apply to the program that follows"},
    {"-n -np -c", "N",
     "Starts N ranks. Default: one for each slot, or else for each core. With `:` it is 1, except for a later program "
     "that names its own hosts.",
     .take = ranks_take},
    {"-wdir -wd", "FOLDER", "The working folder. A relative program path starts there.", .take = folder_take},
    {"-env", "NAME VALUE", "Sets a variable. `NAME=VALUE` works too.", .take = env_take},
    {"-x", "NAME[=VALUE]", "Like `-genv` before the first program, and like `-env` before a later one or in a file.",
     .take = export_take},
    {"-envlist", "A,B", "Of `mpiexec`'s variables, passes only these and the basic ones.", .take = passed_take},
    {"-envnone", NULL, "Passes only the basic ones.", .take = passed_take, .form = ""},
    {"-envall", NULL, "Passes all, which is the default.", .take = passed_take, .form = "*"},
    {"-path", "FOLDERS", "Puts FOLDERS first on `PATH`.", .take = path_take},
    {"-initial-errhandler", "NAME",
     "`mpi_errors_are_fatal`, `mpi_errors_abort` or `mpi_errors_return`, as the initial error handler.",
     .take = errhandler_take},
    {"--host -H -hosts -hostlist", "A[:SLOTS],...", "Runs on these hosts. It may be repeated.", .take = host_take},
    {"-hosts-group", "NAMES", "The same, with ranges as in `node[01-04]`.", .take = host_group_take},
    {"-hostfile -machinefile", "FILE", "Runs on the hosts in FILE.", .take = hostfile_take},
    {"-f -machine", "FILE", "Likewise, but a host without a count always has one slot.", .take = hydra_hostfile_take},
    {"--words", "N", "The program and its arguments are N words, even if some are `:`.", .take = words_take},

    {.help = "The job"},
    {"-configfile --app", "FILE", "Takes the programs and their flags from FILE, one a line.", .take = text_take,
     &options.config_file},
    {"-genv", "NAME VALUE", "Sets a variable for all programs.", .take = genv_take},
    {"-genvlist", "A,B", "`-envlist` for all programs.", .take = passed_take, &options.common},
    {"-genvnone", NULL, "`-envnone` for all programs.", .take = passed_take, &options.common, ""},
    {"-genvall", NULL, "`-envall` for all programs.", .take = passed_take, &options.common, "*"},
    {"-genvexcl", "A,B", "Does not pass these.", .take = text_take, &options.withheld},
    {"--prefix", "FOLDER", "Puts its `bin` first on the ranks' `PATH`, and its `lib` on `LD_LIBRARY_PATH`.",
     .take = prefix_take},
    {"--abi", "NAME", "What `libmpi.so` means: `mpich`, `openmpi` or `standard`. `none` leaves programs their own MPI.",
     .take = text_take, &options.abi},
    {"-usize", "N", "Sets `MPI_UNIVERSE_SIZE`; `SYSTEM` and `INFINITE` leave the default.", .take = universe_take,
     .aliases = "MPIEXEC_UNIVERSE_SIZE"},
    {"--timeout", "SECONDS", "After that time, says what each rank waits for and exits with 124.", .take = timeout_take,
     .aliases = "MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT"},
    {"--abort-on-deadlock", NULL, "Once no rank can go on, says why and exits with 1.", .take = truth_take,
     &options.aborts_on_deadlock},
    {"--stats", NULL, "Ends with a summary of time in MPI and of messages.", .take = truth_take, &options.shows_stats},
    {"--runtime-options", "LIST", "Takes `donotlaunch` and `timeout=[[H:]M:]S`.", .take = runtime_take},
    {"--mca --gmca --omca --gomca --prtemca --pmixmca", "NAME VALUE", "Translates one of Open MPI's parameters.",
     .take = parameter_take},
    {"--tune -am -amca", "FILES", "Takes `--mca` and `-x` flags, or lines of `NAME = VALUE`, from these files.",
     .take = tune_take},
    {"--no-variables", NULL, "Reads no variable of another MPI.", .take = truth_take, &options.ignores_variables},

    {.help = "Hosts"},
    {"--default-hostfile", "FILE", "The hosts, if no other flag names any.", .take = text_take,
     &options.default_hostfile,
     .aliases = "HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE orte_default_hostfile prte_default_hostfile"},
    {"-rmk", "NAME", "`user`, or `^slurm` and its kin, ignores the allocation's hosts.", .take = scheduler_take,
     .aliases = "HYDRA_RMK I_MPI_HYDRA_RMK ras"},
    {"--launcher -bootstrap", "NAME", "How to reach hosts: `" LAUNCHER_NAMES "`.", .take = launcher_take,
     .aliases = "HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP plm"},
    {"--launcher-exec -bootstrap-exec", "PROGRAM", "Runs PROGRAM in place of the launcher's own.",
     .take = launcher_exec_take,
     .aliases = "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC plm_ssh_agent plm_rsh_agent "
                "orte_rsh_agent"},
    {"-r --rsh", "PROGRAM", "The same, but only in place of `ssh` or `rsh`.", .take = text_take,
     &options.default_launcher_program},
    {"-bootstrap-exec-args", "WORDS", "Gives `ssh` or `rsh` these arguments.", .take = text_take,
     &options.shell_arguments,
     .aliases = "HYDRA_LAUNCHER_EXTRA_ARGS I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS plm_ssh_args plm_rsh_args"},
    {"--fan-out -branch-count", "N", "Lets each host start at most N others.", .take = fan_out_take,
     .aliases = "I_MPI_HYDRA_BRANCH_COUNT"},
    {"-iface", "NAME", "Sets `GODWIT_INTERFACES`.", .take = interface_take, .aliases = "HYDRA_IFACE I_MPI_HYDRA_IFACE"},

    {.help = "Placement"},
    {"-ppn -perhost -grr", "N", "Gives every host N slots; `allcores` and `all` count its cores or hardware threads.",
     .take = per_host_take, .aliases = "I_MPI_PERHOST"},
    {"--map-by", "HOW",
     "`slot`, `node`, `seq`, an object, `ppr:N:OBJECT`, `rankfile` or `PE-LIST=CPUS`, with qualifiers.",
     .parse = policy_map_by, .aliases = "HYDRA_MAPPING rmaps_default_mapping_policy rmaps_base_mapping_policy"},
    {"-N -npernode", "N", "`--map-by ppr:N:node`, which another `--map-by` may refine.", .take = per_node_take},
    {"-pernode", NULL, "`-N 1`", .take = per_node_take, .form = "1"},
    {"-npersocket", "N", "`--map-by ppr:N:package`", .parse = policy_map_by, .form = "ppr:%:package"},
    {"--ppr", "N:OBJECT", "`--map-by ppr:N:OBJECT`", .parse = policy_map_by, .form = "ppr:%"},
    {"-bynode -rr", NULL, "`--map-by node`", .parse = policy_map_by, .form = "node"},
    {"-byslot", NULL, "`--map-by slot`", .parse = policy_map_by, .form = "slot"},
    {"-bycore", NULL, "`--map-by core`", .parse = policy_map_by, .form = "core"},
    {"-bysocket", NULL, "`--map-by package`", .parse = policy_map_by, .form = "package"},
    {"--rankfile -rf", "FILE", "`--map-by rankfile:FILE=FILE`", .take = text_take, &policy.rankfile,
     .aliases = "rmaps_rank_file_path orte_rankfile"},
    {"--cpus-per-proc --cpus-per-rank", "N", "`--map-by :PE=N`", .take = count_take, &policy.cpus_each},
    {"--cpu-set --cpu-list", "CPUS", "`--map-by PE-LIST=CPUS`", .parse = policy_cpu_list,
     .aliases = "hwloc_default_cpu_list hwloc_base_cpu_list hwloc_base_cpu_set"},
    {"--use-hwthread-cpus", NULL, "`--map-by :HWTCPUS`, with a slot for each hardware thread.", .take = truth_take,
     &policy.uses_threads, .aliases = "hwloc_base_use_hwthreads_as_cpus"},
    {"-nolocal -skip-launch-node", NULL, "`--map-by :NOLOCAL`", .take = truth_take, &policy.avoids_local,
     .aliases = "rmaps_base_no_schedule_local"},
    {"--oversubscribe", NULL, "`--map-by :OVERSUBSCRIBE`", .take = oversubscribe_take,
     .aliases = "rmaps_base_oversubscribe"},
    {"--nooversubscribe", NULL, "`--map-by :NOOVERSUBSCRIBE`", .take = oversubscribe_take, .form = "0"},
    {"--rank-by", "HOW", "`slot`, `node`, `fill`, `span` or an object.", .parse = policy_rank_by,
     .aliases = "rmaps_default_ranking_policy rmaps_base_ranking_policy"},
    {"--bind-to", "WHAT", "`share`, `none`, an object, `OBJECT:N`, `rr` or `user:CPUS`, with qualifiers.",
     .take = bind_take, .aliases = "HYDRA_BINDING hwloc_default_binding_policy hwloc_base_binding_policy"},
    {"--bind-to-core", NULL, "`--bind-to core`", .take = bind_take, .form = "core"},
    {"--bind-to-socket", NULL, "`--bind-to package`", .take = bind_take, .form = "package"},
    {"--bind-to-none", NULL, "`--bind-to none`", .take = bind_take, .form = "none"},
    {"-binding", "KEY=VALUE;...", "Intel's `pin`, `domain`, `map`, `order` and `cell`; or a value of `--bind-to`.",
     .take = binding_take},
    {"--cpu-bind", "WHAT", "`none`, `depth`, an object, or `list:CPUS:CPUS...` for the local ranks.",
     .take = cpu_bind_take},
    {"--depth -d", "N", "Gives each rank N of the objects of `--cpu-bind`.", .take = count_take, &policy.bind_count},
    {"-gpus-per-proc", "N", "Gives each rank of a host the next N GPUs, by `CUDA_VISIBLE_DEVICES`.", .take = gpus_take},
    {"--report-bindings", NULL, "Prints each rank's CPUs.", .take = truth_take, &options.report_bindings,
     .aliases = "HYDRA_TOPO_DEBUG hwloc_base_report_bindings"},
    {"--display-map --display-devel-map -print-rank-map", NULL, "Prints each rank's CPUs and host.", .take = truth_take,
     &options.shows_map, .aliases = "rmaps_base_display_map"},
    {"--display-allocation", NULL, "Prints each host's slots.", .take = truth_take, &options.shows_slots,
     .aliases = "ras_base_display_alloc"},
    {"--display", "LIST", "Those three, as `bindings`, `map` and `allocation`.", .take = display_take},
    {"--do-not-launch", NULL, "Runs no program and reaches no host; all count as being like this one.",
     .take = truth_take, &options.only_maps},

    {.help = "Input and output"},
    {"--stdin -s", "RANKS", "Who reads standard input: `0` (the default), `none`, `all`, or a list like `1,4-7`.",
     .take = readers_take},
    {"--tag-output -l -prepend-rank", NULL, "Begins each line with `[RANK] `.", .take = label_take, .form = "[%r] ",
     .aliases = "orte_tag_output"},
    {"-prepend-pattern", "PATTERN", "Begins each line with PATTERN.", .take = label_take},
    {"--timestamp-output", NULL, "Begins each line with the time, as Open MPI writes it.", .take = text_take,
     &options.stamp, .form = "[%c]", .aliases = "orte_timestamp_output"},
    {"-prepend-timestamp", NULL, "The same, as Intel MPI writes it.", .take = text_take, &options.stamp,
     .form = "%T : "},
    {"-outfile-pattern -outfile", "PATTERN", "Sends standard output to that file.", .take = file_take,
     &options.files[0]},
    {"-errfile-pattern -errfile", "PATTERN", "Sends standard error to that file.", .take = file_take,
     &options.files[1]},
    {"--output-filename --output-directory", "FOLDER",
     "Copies output to `FOLDER/1/rank.N/stdout` and `stderr`. After `FOLDER:nocopy` it goes only there.",
     .take = output_folder_take, .aliases = "orte_output_filename"},
    {"--merge-stderr-to-stdout", NULL, "Makes the ranks' standard error their standard output.", .take = truth_take,
     &options.merges_errors, .aliases = "iof_base_redirect_app_stderr_to_stdout"},
    {"--output", "LIST",
     "Open MPI's `tag`, `tag-detailed`, `timestamp`, `merge`, `dir=FOLDER` and `file=NAME`, with `:nocopy`.",
     .take = output_take},

    {.help = "Others"},
    {"--allow-run-as-root -q --quiet -v --verbose --noprefix --enable-prefix-by-default --hetero-nodes "
     "--leave-session-attached --report-state-on-timeout --get-stack-traces --disable-recovery -enable-auto-cleanup "
     "-disable-x -disable-hostname-propagation -enable-hostname-propagation -ordered-output -silent-abort -cleanup "
     "-noconf -rdma -ib -psm2 -ofi -verbs --no-vni --no-transfer",
     NULL, "Accepted; Godwit needs none of them.", .take = NULL},
    {"-memory-alloc-kinds -demux -topolib -localhost --tmpdir --personality --pmi", "VALUE", "The same, with a value.",
     .take = NULL},
    {"-print-all-exitcodes -enable-x -disable-auto-cleanup --debug-daemons --show-progress --display-comm "
     "--display-topo --preload-binary -prot -aps -mps -trace -check_mpi -check-mpi",
     NULL, "Ignored, with a note.", .take = ignored_take},
    {"-membind -nameserver --ompi-server --preload-files --report-uri --report-pid --stream-buffering", "VALUE",
     "The same, with a value.", .take = ignored_take},
    {"-h --help", NULL, "Prints these flags.", .take = help_take},
    {"--help-markdown", NULL, "Prints them as this table.", .take = help_take, .form = "|"},
    {"-V --version -info", NULL, "Prints the version.", .take = version_take},
};

static const struct flag *const flags_end = flags + COUNT_OF(flags);
static bool is_given[COUNT_OF(flags)];

/* Steps over a word of a list, and is false at its end. */
static bool name_next(const char **list, const char **name, int *length)
{
    if (!*list || !**list)
        return false;
    *name = *list;
    *length = (int)strcspn(*name, " ");
    *list += *length + !!(*name)[*length];
    return true;
}

static void names_print(const char *list, const char *value, const char *quote)
{
    const char *name;

    for (int length, i = 0; name_next(&list, &name, &length); i++)
        printf("%s%s%.*s%s%s%s", i ? ", " : "", quote, length, name, !i && value ? " " : "", !i && value ? value : "",
               quote);
}

static void help_print(const char *help, bool is_markdown)
{
    for (; *help; help++)
        if (*help == '|' && is_markdown)
            fputs("\\|", stdout);
        else if (*help != '`' || is_markdown)
            putchar(*help);
}

static void row_print(const struct flag *flag)
{
    if (!flag->names) {
        printf("| **%s** | | |\n", flag->help);
        return;
    }
    fputs("| ", stdout);
    names_print(flag->names, flag->value, "`");
    fputs(" | ", stdout);
    help_print(flag->help, true);
    fputs(" | ", stdout);
    names_print(flag->aliases, NULL, "`");
    puts(flag->aliases ? " |" : "|");
}

static void paragraph_print(const struct flag *flag)
{
    if (!flag->names) {
        printf("\n%s:\n", flag->help);
        return;
    }
    fputs("  ", stdout);
    names_print(flag->names, flag->value, "");
    fputs("\n        ", stdout);
    help_print(flag->help, false);
    fputs(flag->aliases ? "\n        Also set by " : "", stdout);
    names_print(flag->aliases, NULL, "");
    putchar('\n');
}

static int help_take(const struct use *use)
{
    bool is_markdown = *use->value == '|';

    puts(is_markdown ? "| Flag | Meaning | Variables and MCA parameters |\n|---|---|---|"
                     : "Usage: mpiexec [FLAG...] PROGRAM [ARGUMENT...] [: [FLAG...] PROGRAM [ARGUMENT...]]...");
    for (const struct flag *flag = flags; flag < flags_end; flag++)
        (is_markdown ? row_print : paragraph_print)(flag);
    if (!is_markdown)
        puts("\nTo see what each rank of a running job waits for, send mpiexec SIGURG: kill -URG PID.");
    exit(0);
}

static const char *without_dashes(const char *word)
{
    return word + (*word != '-' ? 0 : word[1] == '-' ? 2 : 1);
}

static bool list_holds(const char *list, const char *word, size_t word_length)
{
    const char *name;

    for (int length; name_next(&list, &name, &length);)
        if (without_dashes(name) + word_length == name + length && !strncmp(without_dashes(name), word, word_length))
            return true;
    return false;
}

static int flag_apply(const struct flag *flag, struct use use)
{
    const char *mark = flag->form && flag->value ? strchr(flag->form, '%') : NULL;

    if (mark)
        use.value = value_format("%.*s%s%s", (int)(mark - flag->form), flag->form, use.value, mark + 1);
    else if (flag->form)
        use.value = flag->form;
    use.field = flag->field;
    is_given[flag - flags] = true;
    return flag->take ? flag->take(&use) : flag->parse ? flag->parse(use.value) : OK;
}

/* A job has one placement, though Cray's launcher and PRRTE 4 let each program have its own. */
static void placement_compare(const struct flag *flag, const char *name, const char *value)
{
    static struct {
        const char *value;
        int program;
    } earlier[COUNT_OF(flags)];
    const struct flag *heading = flag;
    ptrdiff_t at = flag - flags;

    while (heading->names)
        heading--;
    if (strcmp(heading->help, "Placement") != 0)
        return;
    if (earlier[at].value && earlier[at].program != options.program_count && strcmp(earlier[at].value, value) != 0)
        options_ignore("%s %s for only one program", name, earlier[at].value);
    earlier[at].value = value;
    earlier[at].program = options.program_count;
}

int flag_take(char ***cursor, struct program *program)
{
    char *word = *(*cursor)++, *name = value_copy(word), *value = name;
    const struct flag *flag = flags;

    strsep(&value, "=");
    while (flag < flags_end && !list_holds(flag->names, without_dashes(name), strlen(without_dashes(name))))
        flag++;
    if (flag == flags_end)
        return FAIL(ERR_ARG, "there is no option %s. See mpiexec --help.", word);
    if (!flag->value && value)
        return FAIL(ERR_ARG, "%s takes no value. See mpiexec --help.", word);
    if (flag->value && !value && !(value = *(*cursor)++))
        return FAIL(ERR_ARG, "%s lacks its value. Write %s %s.", word, word, flag->value);
    if (value)
        placement_compare(flag, name, value);
    return flag_apply(flag, (struct use){name, value ? value : "1", cursor, .program = program});
}

static bool flag_is_settled(const struct flag *flag)
{
    for (const struct flag *other = flags; other < flags_end; other++)
        if (is_given[other - flags] && other->take == flag->take && other->parse == flag->parse &&
            other->field == flag->field)
            return true;
    return false;
}

static int alias_apply(const struct flag *flag, const char *name, const char *value, bool is_default)
{
    bool is_true = true;

    if (is_default && flag_is_settled(flag))
        return OK;
    if (!flag->value && flag->form)
        TRY(truth_parse(value, name, &is_true));
    if (!is_true || !flag_apply(flag, (struct use){name, value, .is_default = is_default}))
        return OK;
    return strstr(error_explanation(), name) ? ERR_ARG : FAIL(ERR_ARG, "%s: %s", name, error_explanation());
}

int flag_take_alias(const char *name, const char *value, bool is_default, bool *is_known)
{
    const char *parameter = mca_parameter_name(name);
    const struct flag *flag = flags;

    while (flag < flags_end && !list_holds(flag->aliases, parameter, strlen(parameter)))
        flag++;
    *is_known = flag < flags_end;
    return *is_known ? alias_apply(flag, name, value, is_default) : OK;
}

int flags_take_variables(void)
{
    for (const struct flag *flag = flags; flag < flags_end; flag++) {
        const char *list = flag->aliases, *alias;

        for (int length; name_next(&list, &alias, &length) && isupper((unsigned char)*alias);) {
            char *name = value_copy(alias);

            name[length] = '\0';
            if (environment_value(options.programs, name))
                TRY(alias_apply(flag, name, environment_value(options.programs, name), true));
        }
    }
    return OK;
}
