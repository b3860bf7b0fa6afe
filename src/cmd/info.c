/* godwit-info: the version, the prefix and every setting. With --markdown, the table of docs/settings.md. */
#include "base/error.h"
#include "base/settings.h"
#include "cmd/prefix.h"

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

int main(int count, char **arguments)
{
    if (count == 2 && !strcmp(arguments[1], "--markdown")) {
        markdown_print();
        return 0;
    }
    if (count > 1) {
        bool asked = !strcmp(arguments[1], "--help") || !strcmp(arguments[1], "-h");

        fputs("Usage: godwit-info [--markdown]\nLists Godwit's settings with their current values, or as a table.\n",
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
