/* godwit-info: the version, the prefix and every setting. With --markdown, the table of docs/settings.md. */
#include "base/error.h"
#include "base/preload.h"
#include "base/settings.h"
#include "cmd/prefix.h"
#include "cmd/swap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void markdown_print(void)
{
    puts("| Setting | Default | Values | Meaning |\n|---|---|---|---|");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        const char *quote = *setting->initial ? "`" : "";

        printf("| `%s` | %s%s%s | %s | %s |\n", setting->name, quote, *quote ? setting->initial : "unset", quote,
               setting->values, setting->help);
    }
}

static void settings_print(void)
{
    printf("Godwit " GODWIT_VERSION " in %s\n", prefix_find());
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        const char *given = getenv(setting->name);

        printf("\n%s=%s\n    %s\n    Values: %s\n    Default: %s\n", setting->name,
               given && *given ? given : setting->initial, setting->help, setting->values,
               *setting->initial ? setting->initial : "unset");
    }
}

static void export_print(const char *name)
{
    const char *value = getenv(name);

    if (!value)
        return;
    printf("export %s='", name);
    for (; *value; value++)
        if (*value == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*value);
    puts("'");
}

/* What mpiexec would give the ranks, as commands for a shell. `subject` is an ABI or a program. */
static int swap_print(const char *subject)
{
    struct swap swap = {.abi = swap_abi_named(subject)};

    preload_withdraw();
    if (!swap.abi)
        TRY(swap_examine(subject, NULL, &swap));
    if (!swap.abi)
        return FAIL(ERR_ARG,
                    "%s is not a program that is linked with an MPI. Give --env such a program, or one of: mpich, "
                    "openmpi, standard.",
                    subject);
    TRY(swap_enter(&swap));
    export_print("LD_PRELOAD");
    export_print("LD_LIBRARY_PATH");
    export_print("ASAN_OPTIONS");
    export_print(SWAP_ABI_VARIABLE);
    return OK;
}

int main(int count, char **arguments)
{
    if (count == 2 && !strcmp(arguments[1], "--markdown")) {
        markdown_print();
        return 0;
    }
    if (count == 3 && !strcmp(arguments[1], "--env")) {
        if (swap_print(arguments[2]))
            error_fatal("%s", error_explanation());
        return 0;
    }
    if (count > 1) {
        bool asked = !strcmp(arguments[1], "--help") || !strcmp(arguments[1], "-h");

        fputs("Usage: godwit-info [--markdown | --env PROGRAM | --env ABI]\nLists Godwit's settings with their current "
              "values, or as a table.\n"
              "With --env, prints shell commands that swap Godwit into programs built for another MPI, as for srun.\n",
              asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    settings_print();
    fflush(stdout);
    settings_warn_of_unknown();
    if (settings_load())
        error_fatal("%s", error_explanation());
    return 0;
}
