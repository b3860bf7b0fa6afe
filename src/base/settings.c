#include "base/settings.h"

#include "base/error.h"
#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

struct settings settings;

const struct setting setting_table[] = {
    {"GODWIT_TRANSPORT", SETTING_CHOICES, &settings.transport, "auto", "auto, shm, tcp, ofi", 0, 0,
     "A comma list of the ways that messages may travel. With tcp or ofi alone, it carries traffic inside a node too."},
    {"GODWIT_INTERFACES", SETTING_TEXT, &settings.interfaces, "", "a list such as eth1,10.1.0.0/16 or ^docker0", 0, 0,
     "The interfaces or subnets that TCP may use between hosts; after ^, those that it may not."},
    {"GODWIT_PORTS", SETTING_TEXT, &settings.ports, "", "a range such as 50000-50999", 0, 0,
     "The TCP ports that ranks may listen on, one a rank; unset, the kernel chooses."},
    {"GODWIT_RDMA", SETTING_CHOICE, &settings.rdma, "auto", "auto, rc, ud", 0, 0,
     "Whether RDMA uses reliable connections or datagrams; auto uses both once a rank has too many peers for "
     "GODWIT_RC_LIMIT."},
    {"GODWIT_RC_LIMIT", SETTING_NUMBER, &settings.rc_limit, "128", "a number of connections", 0, INT32_MAX,
     "The most reliable connections that a rank makes under auto, each of which locks about 2 MiB at both ends."},
    {"GODWIT_MATCHING", SETTING_CHOICE, &settings.matching, "library", "library, fabric", 0, 0,
     "Whether Godwit or the fabric's provider matches messages with receives."},
    {"GODWIT_OFI_PROVIDER", SETTING_TEXT, &settings.ofi_provider, "auto", "auto, or a name such as udp;ofi_rxd", 0, 0,
     "The libfabric provider. A name overrides GODWIT_RDMA. A second, after a comma, serves the busy peers."},
    {"GODWIT_COALESCE", SETTING_CHOICE, &settings.coalesce, "on", "on, off", 0, 0,
     "Whether a burst of short messages may share one write to the network. VIADEV_USE_COALESCE and MV2_USE_COALESCE, "
     "as 1 or 0, are other names for it."},
    {"GODWIT_HEADER_CACHE", SETTING_CHOICE, &settings.header_cache, "on", "on, off", 0, 0,
     "Whether a link remembers recent envelopes and sends one byte in their place."},
    {"GODWIT_SINGLE_COPY", SETTING_CHOICE, &settings.single_copy, "on", "on, off", 0, 0,
     "Whether a rank copies a long message by itself when its peer is outside MPI."},
    {"GODWIT_PROGRESS", SETTING_CHOICE, &settings.progress, "independent", "independent, manual, offload", 0, 0,
     "What advances messages while the application computes: a sleeping thread, nothing, or a polling thread."},
    {"GODWIT_OFFLOAD_CPU", SETTING_NUMBER, &settings.offload_cpu, "auto", "auto, or a CPU number", SETTING_AUTO,
     CPU_LIMIT - 1, "Where the polling thread of offload progress runs; auto takes a core that has no rank."},
    {"GODWIT_EAGER_LIMIT", SETTING_NUMBER, &settings.eager_limit, "auto", "auto, or 0 to 32768 bytes", SETTING_AUTO,
     EAGER_LIMIT_MOST,
     "The longest message that is sent before its receive is known to be posted; auto is 16 KiB to 1 MiB, by the "
     "transport and the active peers."},
    {"GODWIT_UNEXPECTED_LIMIT", SETTING_NUMBER, &settings.unexpected_limit, "16777216", "a number of bytes", 0,
     INT64_MAX,
     "How much a rank buffers for messages that have no receive yet; past it, senders send envelopes only, unless that "
     "holds the rank up."},
    {"GODWIT_LINK_TIMEOUT", SETTING_NUMBER, &settings.link_timeout, "60", "1 to 86400 seconds", 1, 86400,
     "How long a host or a link may stay silent before the job ends."},
    {"GODWIT_LINK_FAILURE", SETTING_CHOICE, &settings.link_failure, "abort", "abort, return", 0, 0,
     "Whether a lost connection ends the job, or makes the calls that need it raise MPI_ERR_PROC_ABORTED."},
    {"GODWIT_GRACE_PERIOD", SETTING_NUMBER, &settings.grace_period, "30", "0 to 86400 seconds", 0, 86400,
     "How long ranks may go on, as to write a checkpoint, after mpiexec has passed on a signal that ends the job."},
    {"GODWIT_CONNECT_TIMEOUT", SETTING_NUMBER, &settings.connect_timeout, "120", "a number of seconds, or 0 for ever",
     0, INT32_MAX, "How long MPI_Comm_connect waits to be accepted."},
    {"GODWIT_NAME_FOLDER", SETTING_TEXT, &settings.name_folder, "", "a folder", 0, 0,
     "Where MPI_Publish_name keeps its names, for all jobs that share the folder; unset, the home folder."},
    {"GODWIT_INITIAL_ERRHANDLER", SETTING_CHOICE, &settings.initial_errhandler, "mpi_errors_are_fatal",
     INITIAL_ERRHANDLERS, 0, 0,
     "The error handler of the predefined communicators, and of errors while MPI is not open."},
    {"GODWIT_ALGORITHMS", SETTING_TEXT, &settings.algorithms, "", "a list such as allreduce:ring,bcast:binomial", 0, 0,
     "Collective algorithms to use wherever they apply, in place of Godwit's choice."},
    {"GODWIT_THRESHOLDS", SETTING_TEXT, &settings.thresholds, "", "a list such as long_bytes:32768,fan:4", 0, 0,
     "Sizes at which Godwit changes from one collective algorithm to another, in place of its own."},
    {"GODWIT_NEIGHBOR", SETTING_CHOICE, &settings.neighbor, "planned", "planned, direct", 0, 0,
     "Whether neighborhood collectives merge and forward short edges, or send one message for each edge."},
    {"GODWIT_STATS", SETTING_TEXT, &settings.stats, "", "a folder", 0, 0,
     "Where each rank writes its counters, as rank-N.json, at finalize."},
    {"GODWIT_CC", SETTING_TEXT, &settings.c_compiler, "cc", "a command", 0, 0, "The compiler that mpicc runs."},
    {"GODWIT_CXX", SETTING_TEXT, &settings.cxx_compiler, "c++", "a command", 0, 0, "The compiler that mpicxx runs."},
    {"GODWIT_FC", SETTING_TEXT, &settings.fortran_compiler, "gfortran", "a command", 0, 0,
     "The compiler that mpifort runs."},
    {0},
};

static bool parse_choice(const char *choices, const char *text, size_t text_length, int64_t *value)
{
    for (*value = 0; *choices; ++*value) {
        size_t length = strcspn(choices, ",");

        if (length == text_length && strncasecmp(choices, text, length) == 0)
            return true;
        choices += length + strspn(choices + length, ", ");
    }
    return false;
}

bool choice_find(const char *choices, const char *name, int64_t *number)
{
    return parse_choice(choices, name, strlen(name), number);
}

static bool parse_choices(const char *choices, const char *text, int64_t *bits)
{
    for (*bits = 0; *(text += strspn(text, ", ")); text += strcspn(text, ", ")) {
        int64_t choice;

        if (!parse_choice(choices, text, strcspn(text, ", "), &choice))
            return false;
        *bits |= 1 << choice;
    }
    return *bits;
}

static bool parse_number(const struct setting *setting, const char *text, int64_t *value)
{
    char *end;

    if (setting->least == SETTING_AUTO && strcasecmp(text, "auto") == 0) {
        *value = SETTING_AUTO;
        return true;
    }
    errno = 0;
    *value = strtoll(text, &end, 10);
    return !errno && !*end && *value >= MAX(setting->least, 0) && *value <= setting->most;
}

static bool is_auto(const struct setting *setting, const char *text)
{
    return !strcmp(setting->initial, "auto") && !strcasecmp(text, "auto");
}

static bool parse(const struct setting *setting, const char *text)
{
    switch (setting->kind) {
    case SETTING_CHOICE:
        return choice_find(setting->values, text, setting->value);
    case SETTING_CHOICES:
        return parse_choices(setting->values, text, setting->value);
    case SETTING_NUMBER:
        return parse_number(setting, text, setting->value);
    default:
        *(const char **)setting->value = *text && !is_auto(setting, text) ? text : NULL;
        return true;
    }
}

/* MVAPICH's names, which GODWIT_COALESCE overrides. */
static int load_coalesce_alias(const char *name)
{
    const char *text = variable_text(name);

    if (!text || variable_text("GODWIT_COALESCE") || choice_find("1, 0", text, &settings.coalesce) ||
        choice_find("on, off", text, &settings.coalesce))
        return OK;
    return FAIL(ERR_ARG, "%s is \"%s\", which it cannot be. Its values are: 1, 0, on, off.", name, text);
}

int settings_load(void)
{
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        const char *text = variable_text(setting->name) ? variable_text(setting->name) : setting->initial;

        if (!parse(setting, text))
            return FAIL(ERR_ARG, "%s is \"%s\", which it cannot be. Its values are: %s.", setting->name, text,
                        setting->values);
    }
    TRY(load_coalesce_alias("VIADEV_USE_COALESCE"));
    return load_coalesce_alias("MV2_USE_COALESCE");
}

enum initial_errhandler setting_initial_errhandler(void)
{
    const char *text = variable_text("GODWIT_INITIAL_ERRHANDLER");
    int64_t choice;

    return text && choice_find(INITIAL_ERRHANDLERS, text, &choice) ? (enum initial_errhandler)choice : INITIAL_FATAL;
}

bool choice_name(const char *choices, int64_t number, char name[static CHOICE_LIMIT])
{
    for (; *choices && number; number--) {
        choices += strcspn(choices, ",");
        choices += strspn(choices, ", ");
    }
    return snprintf(name, CHOICE_LIMIT, "%.*s", (int)strcspn(choices, ","), choices) > 0;
}

void setting_spell(const struct setting *setting, const void *value, char text[static SETTING_TEXT_LIMIT])
{
    if (setting->kind == SETTING_TEXT) {
        snprintf(text, SETTING_TEXT_LIMIT, "%s", *(char *const *)value ? *(char *const *)value : "");
        return;
    }

    int64_t number = *(const int64_t *)value;
    char name[CHOICE_LIMIT], *end = text;

    if (setting->kind == SETTING_NUMBER) {
        snprintf(text, SETTING_TEXT_LIMIT, number == SETTING_AUTO ? "auto" : "%lld", (long long)number);
        return;
    }
    for (int choice = 0; choice_name(setting->values, choice, name); choice++)
        if (setting->kind == SETTING_CHOICE ? number == choice : number >> choice & 1)
            end += sprintf(end, "%s%s", end == text ? "" : ",", name);
}

bool setting_change(const struct setting *setting, const char *text)
{
    struct settings before = settings;
    bool good = parse(setting, *text ? text : setting->initial);

    settings = before;
    return good && setenv(setting->name, text, true) == 0 && settings_load() == OK;
}

enum { NAME_LIMIT = 64 };

/* The fewest insertions, deletions and replacements that turn one name into the other. */
static int edit_distance(const char *known, const char *name, int name_length)
{
    int row[NAME_LIMIT + 1];

    for (int j = 0; j <= name_length; j++)
        row[j] = j;
    for (; *known; known++) {
        int diagonal = row[0]++;

        for (int j = 1; j <= name_length; j++) {
            int replaced = diagonal + (*known != name[j - 1]);

            diagonal = row[j];
            row[j] = MIN(replaced, 1 + MIN(row[j], row[j - 1]));
        }
    }
    return row[name_length];
}

void settings_warn_of_unknown(void)
{
    for (char **variable = environ; variable && *variable; variable++) {
        if (!text_begins_with(*variable, "GODWIT_"))
            continue;

        int length = (int)MIN(strcspn(*variable, "="), NAME_LIMIT), least = 2 * NAME_LIMIT;
        const char *nearest = NULL;

        for (const struct setting *setting = setting_table; setting->name; setting++) {
            int distance = edit_distance(setting->name, *variable, length);

            if (distance < least) {
                least = distance;
                nearest = setting->name;
            }
        }
        if (least > 0)
            error_report("%.*s is not a setting, and is ignored. The nearest is %s; godwit-info lists them all.",
                         length, *variable, nearest);
    }
}
