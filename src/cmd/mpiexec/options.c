/* The command line: one or more groups of options, a program and its arguments, joined by ":".
 * Every option takes one dash or two, and its first value either as the next word or after "=". */
#include "cmd/mpiexec/options.h"

#include "base/error.h"
#include "base/memory.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { RANK_LIMIT = 1 << 20, TIMEOUT_LIMIT = 1000 * 1000 * 1000 };

enum option_kind {
    OPTION_RANKS,
    OPTION_FOLDER,
    OPTION_ENV,
    OPTION_GENV,
    OPTION_EXPORT,
    OPTION_BIND_TO,
    OPTION_REPORT_BINDINGS,
    OPTION_TAG_OUTPUT,
    OPTION_TIMEOUT,
    OPTION_ABI,
    OPTION_NEEDLESS,
    OPTION_HELP,
    OPTION_VERSION,
};

static const struct {
    const char *names[2], *value, *help;
} option_table[] = {
    [OPTION_RANKS] = {{"-n", "-np"}, "N", "Start N ranks. Default: one a core, or one of each program."},
    [OPTION_FOLDER] = {{"-wdir", "-wd"}, "FOLDER", "Start this program in FOLDER."},
    [OPTION_ENV] = {{"-env"}, "NAME VALUE", "Set a variable for this program."},
    [OPTION_GENV] = {{"-genv"}, "NAME VALUE", "Set a variable for all programs."},
    [OPTION_EXPORT] = {{"-x"}, "NAME[=VALUE]", "Like -genv before the first program, and like -env later."},
    [OPTION_BIND_TO] = {{"--bind-to"},
                        "WHAT",
                        "share (default), none, hwthread, core, l1cache, l2cache, l3cache, numa "
                        "or package."},
    [OPTION_REPORT_BINDINGS] = {{"--report-bindings"}, NULL, "Print each rank's CPUs."},
    [OPTION_TAG_OUTPUT] = {{"--tag-output", "-l"}, NULL, "Begin each line of output with its rank."},
    [OPTION_TIMEOUT] = {{"--timeout"}, "SECONDS", "End the job after that time, with status 124."},
    [OPTION_ABI] = {{"--abi"}, "mpich|standard", "Swap Godwit into a program that was built for another MPI."},
    [OPTION_NEEDLESS] = {{"--oversubscribe", "--allow-run-as-root"}, NULL, "Accepted; both are always allowed."},
    [OPTION_HELP] = {{"-h", "--help"}, NULL, "Print this text."},
    [OPTION_VERSION] = {{"-V", "--version"}, NULL, "Print the version."},
};

struct options options;

static void help_print(void)
{
    puts("Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n");
    for (size_t i = 0; i < COUNT_OF(option_table); i++) {
        const char *alias = option_table[i].names[1], *value = option_table[i].value;
        int width =
            printf("  %s%s%s %s", option_table[i].names[0], alias ? ", " : "", alias ? alias : "", value ? value : "");

        printf("%*s%s\n", MAX(26 - width, 1), "", option_table[i].help);
    }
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
        for (size_t i = 0; i < 2 && option_table[*kind].names[i]; i++) {
            const char *known = without_dashes(option_table[*kind].names[i]);

            if (strlen(known) == length && !strncmp(known, name, length))
                return OK;
        }
    return FAIL(ERR_ARG, "there is no option %s. See mpiexec --help.", word);
}

/* `text` is NAME=VALUE, or else NAME with `value` beside it. */
static int variable_add(struct variables *variables, const char *text, const char *value)
{
    if (!*text || *text == '=')
        return FAIL(ERR_ARG, "\"%s\" names no variable. Write NAME=VALUE.", text);
    if (!strchr(text, '=') && !value)
        return FAIL(ERR_ARG, "the variable %s has no value. Write %s=VALUE.", text, text);
    variables->items = memory_resize(variables->items, (size_t)variables->count + 1, sizeof *variables->items);
    variables->items[variables->count++] = strchr(text, '=') ? memory_string(text) : text_format("%s=%s", text, value);
    return OK;
}

static int ranks_parse(const char *text, struct program *program)
{
    char *end;
    long ranks = strtol(text, &end, 10);

    if (*end || ranks < 1 || ranks > RANK_LIMIT)
        return FAIL(ERR_ARG, "\"%s\" is no number of ranks. Give -n a number from 1 to %d.", text, RANK_LIMIT);
    program->ranks = (int)ranks;
    return OK;
}

static int timeout_parse(const char *text)
{
    char *end;

    options.timeout = strtod(text, &end);
    if (end != text && !*end && options.timeout >= 0 && options.timeout <= TIMEOUT_LIMIT)
        return OK;
    return FAIL(ERR_ARG, "\"%s\" is no time. Give --timeout a number of seconds, or 0 for no limit.", text);
}

static int folder_parse(const char *text, struct program *program)
{
    char *inside = text_format("%s/.", text);

    free((char *)program->folder);
    program->folder = *text ? realpath(inside, NULL) : NULL;
    int cause = *text ? errno : ENOENT;
    free(inside);
    return program->folder ? OK : FAIL(ERR_ARG, "cannot enter \"%s\": %s. Check -wdir.", text, strerror(cause));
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
        return ranks_parse(value, program);
    case OPTION_FOLDER:
        return folder_parse(value, program);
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
    case OPTION_NEEDLESS:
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
    int64_t ranks = 0;

    for (bool more = true; more;) {
        options.programs = memory_resize(options.programs, (size_t)options.program_count + 1, sizeof(struct program));
        struct program *program = &options.programs[options.program_count++];

        *program = (struct program){0};
        while (*arguments && **arguments == '-' && strcmp(*arguments, "--") != 0)
            TRY(option_take(&arguments, program));
        if (*arguments && !strcmp(*arguments, "--"))
            arguments++;
        program->arguments = arguments;
        while (*arguments && strcmp(*arguments, ":") != 0)
            arguments++;
        if (arguments == program->arguments)
            return FAIL(ERR_ARG, "a program is missing. Write mpiexec -n 4 ./program, or see mpiexec --help.");
        if ((ranks += program->ranks) > RANK_LIMIT)
            return FAIL(ERR_ARG, "a job has at most %d ranks. Ask for fewer.", RANK_LIMIT);
        more = *arguments;
        *arguments++ = NULL;
    }
    return OK;
}
