/* godwit-info: the version, the prefix, every setting and the network that they lead to. With --markdown, the table of
 * docs/settings.md. */
#include "base/audit.h"
#include "base/error.h"
#include "base/settings.h"
#include "cmd/prefix.h"
#include "cmd/swap.h"
#include "transport/ofi/devices.h"
#include "transport/ofi/fabric.h"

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

static void fabric_print(void)
{
    puts("\nRDMA devices:");
    if (!devices_survey(stdout).ports)
        puts("    none");
    if (fabric_load() != OK) {
        printf("libfabric: %s\n", error_explanation());
        return;
    }

    uint32_t built = fabric.provider->built_version, found = fabric.provider->found_version();

    printf("libfabric: built against %u.%u, found %u.%u\nProviders:\n", built >> 16, built & UINT16_MAX, found >> 16,
           found & UINT16_MAX);
    fabric.provider->list(stdout);
}

static void rail_print(const struct provider_facts *facts)
{
    printf("    %s on %s injects %zu bytes, holds %zu sends and %zu receives, has tags of %d bits, and %s.\n",
           facts->name, facts->domain, facts->inject_limit, facts->send_limit, facts->receive_limit, facts->tag_bits,
           facts->remote_limit ? "reads and writes remote memory" : "copies every message");
}

static void fabric_choice_print(int ranks)
{
    if (fabric_open(ranks) != OK) {
        printf("%s, since %s\n", fabric_named() ? "jobs fail" : "TCP", error_explanation());
        return;
    }
    printf("%s on %s with %s matching, since %s.\n", fabric.facts.name, fabric.facts.domain,
           settings.matching == MATCHING_FABRIC ? "fabric" : "library", fabric.reason);
    if (fabric.rail_count == RAILS)
        printf("    Up to %d busy peers of each rank move to %s.\n", (int)settings.rc_limit,
               fabric.rails[RAIL_CONNECTED].name);
    for (int rail = 0; rail < fabric.rail_count; rail++)
        rail_print(&fabric.rails[rail]);
    fabric_close();
}

static void choice_print(void)
{
    printf("Between two nodes: ");
    if (!setting_allows(TRANSPORT_OFI)) {
        printf("%s, as GODWIT_TRANSPORT has it.\n", setting_allows(TRANSPORT_TCP) ? "TCP" : "none");
        return;
    }
    fabric_choice_print(2);
    if (fabric.depends_on_size && settings.rc_limit && settings.rc_limit < INT32_MAX - 1) {
        printf("In a job of more than %d ranks: ", (int)settings.rc_limit + 1);
        fabric_choice_print((int)settings.rc_limit + 2);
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

/* What mpiexec would give the ranks, as commands for a shell. `subject` is an ABI, a program or NULL. */
static int swap_print(const char *subject)
{
    struct swap swap = {.abi = subject ? swap_abi_named(subject) : NULL};

    audit_withdraw();
    if (subject && !swap.abi)
        TRY(swap_examine(subject, NULL, &swap));
    if (subject && !swap.abi)
        return FAIL(ERR_ARG,
                    "%s is not a program that is linked with an MPI. Give --env nothing, such a program, or one of: "
                    "mpich, openmpi, standard.",
                    subject);
    TRY(swap_enter(swap.abi, true));
    export_print("LD_AUDIT");
    export_print("VALGRIND_OPTS");
    export_print(AUDIT_ABI_VARIABLE);
    return OK;
}

int main(int count, char **arguments)
{
    if (count == 2 && !strcmp(arguments[1], "--markdown")) {
        markdown_print();
        return 0;
    }
    if ((count == 2 || count == 3) && !strcmp(arguments[1], "--env")) {
        if (swap_print(arguments[2]))
            error_fatal("%s", error_explanation());
        return 0;
    }
    if (count > 1) {
        bool asked = !strcmp(arguments[1], "--help") || !strcmp(arguments[1], "-h");

        fputs("Usage: godwit-info [--markdown | --env [PROGRAM | ABI]]\nLists Godwit's settings with their current "
              "values, and the network that they choose; or the settings as a table.\n"
              "With --env, prints shell commands that swap Godwit into programs built for another MPI, as for srun.\n",
              asked ? stdout : stderr);
        return asked ? 0 : 2;
    }
    settings_print();
    fflush(stdout);
    settings_warn_of_unknown();
    if (settings_load())
        error_fatal("%s", error_explanation());
    fabric_print();
    choice_print();
    return 0;
}
