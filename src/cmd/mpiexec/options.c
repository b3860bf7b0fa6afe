/* The command line: one or more groups of options, a program and its arguments, joined by ":".
 * Every option takes one dash or two, and its first value either as the next word or after "=". */
#include "cmd/mpiexec/options.h"

#include "base/error.h"
#include "base/memory.h"
#include "base/text.h"
#include "cmd/mpiexec/mca.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { TIMEOUT_LIMIT = 1000 * 1000 * 1000 };

enum option_kind {
    OPTION_RANKS,
    OPTION_FOLDER,
    OPTION_HOST,
    OPTION_HOSTFILE,
    OPTION_PER_NODE,
    OPTION_MAP_BY,
    OPTION_LAUNCHER,
    OPTION_LAUNCHER_EXEC,
    OPTION_FAN_OUT,
    OPTION_MCA,
    OPTION_ENV,
    OPTION_GENV,
    OPTION_EXPORT,
    OPTION_BIND_TO,
    OPTION_REPORT_BINDINGS,
    OPTION_TAG_OUTPUT,
    OPTION_TIMEOUT,
    OPTION_ABORT_ON_DEADLOCK,
    OPTION_STATS,
    OPTION_ABI,
    OPTION_UNIVERSE,
    OPTION_WORDS,
    OPTION_NEEDLESS,
    OPTION_MEMORY_KINDS,
    OPTION_HELP,
    OPTION_VERSION,
};

static const struct {
    const char *names[3], *value, *help;
} option_table[] = {
    [OPTION_RANKS] = {{"-n", "-np"}, "N", "Start N ranks. Default: one a slot or core, or one of each program."},
    [OPTION_FOLDER] = {{"-wdir", "-wd"}, "FOLDER", "Start this program in FOLDER."},
    [OPTION_HOST] = {{"--host", "-H", "-hosts"}, "A[:SLOTS],...", "Run on these hosts."},
    [OPTION_HOSTFILE] = {{"-hostfile", "-machinefile", "-f"}, "FILE", "Run on the hosts in FILE, one a line."},
    [OPTION_PER_NODE] = {{"-ppn", "-N", "-npernode"}, "N", "Give every host N slots."},
    [OPTION_MAP_BY] = {{"--map-by"}, "HOW", "slot (default), node, seq or ppr:N:node."},
    [OPTION_LAUNCHER] = {{"--launcher"}, "NAME", "How to reach hosts: " LAUNCHER_NAMES "."},
    [OPTION_LAUNCHER_EXEC] = {{"--launcher-exec"}, "PROGRAM", "Use PROGRAM in place of ssh."},
    [OPTION_FAN_OUT] = {{"--fan-out"}, "N", "Let each host start at most N others. Default: 8."},
    [OPTION_MCA] = {{"--mca", "--gmca", "--prtemca"}, "NAME VALUE", "Map an Open MPI parameter to Godwit's settings."},
    [OPTION_ENV] = {{"-env"}, "NAME VALUE", "Set a variable for this program."},
    [OPTION_GENV] = {{"-genv"}, "NAME VALUE", "Set a variable for all programs."},
    [OPTION_EXPORT] = {{"-x"}, "NAME[=VALUE]", "Like -genv before the first program, and like -env later."},
    [OPTION_BIND_TO] = {{"--bind-to"},
                        "WHAT",
                        "share (default), none, hwthread, core, l1cache, l2cache, l3cache, numa "
                        "or package."},
    [OPTION_REPORT_BINDINGS] = {{"--report-bindings"}, NULL, "Print each rank's CPUs."},
    [OPTION_TAG_OUTPUT] = {{"--tag-output", "-l"}, NULL, "Begin each line of output with its rank."},
    [OPTION_TIMEOUT] = {{"--timeout"}, "SECONDS", "After that time, say what each rank waits for and exit with 124."},
    [OPTION_ABORT_ON_DEADLOCK] = {{"--abort-on-deadlock"}, NULL, "Once no rank can go on, say why and exit with 1."},
    [OPTION_STATS] = {{"--stats"}, NULL, "End with a summary of time in MPI and of messages."},
    [OPTION_ABI] = {{"--abi"}, "mpich|openmpi|standard|none", "What libmpi.so means; none leaves programs their MPI."},
    [OPTION_UNIVERSE] = {{"-usize"}, "N", "MPI_UNIVERSE_SIZE. Default: the number of slots, or of CPUs."},
    [OPTION_WORDS] = {{"--words"}, "N", "The program and its arguments are N words, even if some are \":\"."},
    [OPTION_NEEDLESS] = {{"--oversubscribe", "--allow-run-as-root"}, NULL, "Accepted; both are always allowed."},
    [OPTION_MEMORY_KINDS] = {{"-memory-alloc-kinds"},
                             "LIST",
                             "Accepted; the kinds mpi and system are always supported."},
    [OPTION_HELP] = {{"-h", "--help"}, NULL, "Print this text."},
    [OPTION_VERSION] = {{"-V", "--version"}, NULL, "Print the version."},
};

struct options options = {.launcher = LAUNCHER_UNSET};

static void help_print(void)
{
    puts("Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n");
    for (size_t i = 0; i < COUNT_OF(option_table); i++) {
        const char *const *names = option_table[i].names;
        int width = 0;

        for (size_t j = 0; j < COUNT_OF(option_table->names) && names[j]; j++)
            width += printf("%s%s", j ? ", " : "  ", names[j]);
        width += printf(" %s", option_table[i].value ? option_table[i].value : "");
        printf("%*s%s\n", MAX(40 - width, 1), "", option_table[i].help);
    }
    puts("\nTo see what each rank of a running job waits for, send mpiexec SIGURG: kill -URG PID.");
}

static const char *without_dashes(const char *word)
{
    return word + (word[1] == '-' ? 2 : 1);
}

static int option_find(const char *word, enum option_kind *kind)
{
    const char *name = without_dashes(word);
    size_t length = strcspn(name, "=");

    for (*kind = 0; *kind < COUNT_OF(option_table); ++*kind)
        for (size_t i = 0; i < COUNT_OF(option_table->names) && option_table[*kind].names[i]; i++) {
            const char *known = without_dashes(option_table[*kind].names[i]);

            if (strlen(known) == length && !strncmp(known, name, length))
                return OK;
        }
    return FAIL(ERR_ARG, "there is no option %s. See mpiexec --help.", word);
}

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

static int count_parse(const char *text, const char *things, const char *option, int *count)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*end || number < 1 || number > RANK_LIMIT)
        return FAIL(ERR_ARG, "\"%s\" is no number of %s. Give %s a number from 1 to %d.", text, things, option,
                    RANK_LIMIT);
    *count = (int)number;
    return OK;
}

/* The position of `word` in a list that ends with NULL, or -1. */
static int word_find(const char *word, const char *const list[])
{
    for (int i = 0; word && list[i]; i++)
        if (!strcasecmp(word, list[i]))
            return i;
    return -1;
}

/* Within a host, binding spreads the ranks over all objects alike. So mapping by any of them is mapping by slot. */
static int mapping_parse(const char *text)
{
    static const char *const orders[] = {[MAP_BY_SLOT] = "slot", [MAP_BY_NODE] = "node", [MAP_BY_LINE] = "seq", NULL};
    static const char *const objects[] = {"hwthread", "core",    "l1cache", "l2cache", "l3cache",
                                          "numa",     "package", "socket",  NULL};
    static const char *const needless[] = {"oversubscribe", "span", "corecpus", NULL};
    static char *copy;

    free(copy);
    char *rest = copy = memory_string(text), *word = strsep(&rest, ":");
    bool is_per = !strcasecmp(word, "ppr") && rest;
    if (is_per) {
        TRY(count_parse(strsep(&rest, ":"), "ranks", "ppr", &options.per_count));
        word = strsep(&rest, ":");
    }

    int order = word_find(word, orders), object = word_find(word, objects);
    bool is_good = object >= 0 || (is_per ? order == MAP_BY_NODE : order >= 0 || (word && !*word && rest));
    options.map_by = is_per ? MAP_BY_SLOT : MAX(order, MAP_BY_SLOT);
    options.per_object = is_per && object >= 0 ? objects[object] : NULL;
    while (is_good && (word = strsep(&rest, ":,")))
        if (!strncasecmp(word, "pe=", strlen("pe=")))
            TRY(count_parse(word + strlen("pe="), "cores", "PE=", &options.cores_each));
        else if (!strcasecmp(word, "nooversubscribe"))
            options.keeps_to_slots = true;
        else
            is_good = word_find(word, needless) >= 0;
    return is_good ? OK
                   : FAIL(ERR_ARG,
                          "cannot map by \"%s\". Give --map-by slot, node, seq, an object such as core or package, "
                          "ppr:N:node or ppr:N:OBJECT, and then perhaps :PE=N, :OVERSUBSCRIBE or :NOOVERSUBSCRIBE.",
                          text);
}

static int timeout_parse(const char *text)
{
    char *end;

    options.timeout = strtod(text, &end);
    if (end != text && !*end && options.timeout >= 0 && options.timeout <= TIMEOUT_LIMIT)
        return OK;
    return FAIL(ERR_ARG, "\"%s\" is no time. Give --timeout a number of seconds, or 0 for no limit.", text);
}

int options_resolve_folders(void)
{
    for (struct program *program = options.programs; program < options.programs + options.program_count; program++) {
        const char *text = program->folder;

        if (!text || (*text == '/' && !program->runs_here))
            continue;
        char *inside = text_format("%s/.", text);
        program->folder = *text ? realpath(inside, NULL) : NULL;
        int cause = *text ? errno : ENOENT;
        free(inside);
        if (!program->folder)
            return FAIL(ERR_ARG, "cannot enter \"%s\": %s. Check -wdir.", text, strerror(cause));
    }
    return OK;
}

/* Takes the option at `*cursor` with its values. */
static int option_take(char ***cursor, struct program *program)
{
    const char *word = *(*cursor)++, *equals = strchr(word, '='), *value = "";
    enum option_kind kind;

    TRY(option_find(word, &kind));
    if (!option_table[kind].value && equals)
        return FAIL(ERR_ARG, "%s takes no value. See mpiexec --help.", word);
    if (option_table[kind].value && !(value = equals ? equals + 1 : *(*cursor)++))
        return FAIL(ERR_ARG, "%s lacks its value. Write %s %s.", word, word, option_table[kind].value);

    switch (kind) {
    case OPTION_RANKS:
        return count_parse(value, "ranks", "-n", &program->ranks);
    case OPTION_FOLDER:
        program->folder = value;
        break;
    case OPTION_HOST:
        return host_option_parse(value, &program->hosts);
    case OPTION_HOSTFILE:
        if (program->hostfile)
            return FAIL(ERR_ARG, "a program has one hostfile. Join %s and %s.", program->hostfile, value);
        program->hostfile = value;
        break;
    case OPTION_PER_NODE:
        return count_parse(value, "ranks", "-ppn", &options.per_count);
    case OPTION_MAP_BY:
        return mapping_parse(value);
    case OPTION_LAUNCHER:
        return launcher_parse(value);
    case OPTION_LAUNCHER_EXEC:
        options.launcher_program = value;
        break;
    case OPTION_FAN_OUT:
        return count_parse(value, "hosts", "--fan-out", &options.fan_out);
    case OPTION_MCA:
        if (!**cursor)
            return FAIL(ERR_ARG, "--mca %s lacks its value. Write --mca NAME VALUE.", value);
        return mca_take(value, *(*cursor)++);
    case OPTION_ENV:
    case OPTION_GENV:
        return variable_add(kind == OPTION_ENV ? &program->variables : &options.variables, value,
                            strchr(value, '=') ? NULL : *(*cursor)++);
    case OPTION_EXPORT:
        /* Ranks inherit everything, so a bare name has nothing to add. */
        if (*value && !strchr(value, '='))
            break;
        return variable_add(program == options.programs ? &options.variables : &program->variables, value, NULL);
    case OPTION_TIMEOUT:
        return timeout_parse(value);
    case OPTION_BIND_TO:
        options.bind_to = value;
        break;
    case OPTION_ABI:
        options.abi = value;
        break;
    case OPTION_REPORT_BINDINGS:
        options.report_bindings = true;
        break;
    case OPTION_TAG_OUTPUT:
        options.tag_output = true;
        break;
    case OPTION_UNIVERSE:
        return count_parse(value, "processes", "-usize", &options.universe_size);
    case OPTION_WORDS:
        return count_parse(value, "words", "--words", &program->words);
    case OPTION_ABORT_ON_DEADLOCK:
        options.aborts_on_deadlock = true;
        break;
    case OPTION_STATS:
        options.shows_stats = true;
        break;
    case OPTION_NEEDLESS:
    case OPTION_MEMORY_KINDS:
        break;
    case OPTION_HELP:
        help_print();
        exit(0);
    case OPTION_VERSION:
        puts("mpiexec (Godwit) " GODWIT_VERSION);
        exit(0);
    }
    return OK;
}

int options_parse(char **arguments)
{
    for (bool more = true; more;) {
        options.programs = memory_resize(options.programs, (size_t)options.program_count + 1, sizeof(struct program));
        struct program *program = &options.programs[options.program_count++];

        *program = (struct program){0};
        while (*arguments && **arguments == '-' && strcmp(*arguments, "--") != 0)
            TRY(option_take(&arguments, program));
        if (*arguments && !strcmp(*arguments, "--"))
            arguments++;
        char **first = arguments;
        while (*arguments && (arguments - first < program->words || strcmp(*arguments, ":") != 0))
            arguments++;
        if (arguments == first)
            return FAIL(ERR_ARG, "a program is missing. Write mpiexec -n 4 ./program, or see mpiexec --help.");
        program->arguments = memory_copy(first, (size_t)(arguments - first + 1) * sizeof *first);
        program->arguments[arguments - first] = NULL;
        more = *arguments++;
    }
    if (options.launcher_program && !options.launcher_program[strspn(options.launcher_program, " \t")])
        return FAIL(ERR_ARG, "--launcher-exec names no program. Give it one that works like ssh.");
    launcher_choose();
    return OK;
}
