#include "cmd/mpiexec/policy.h"

#include "base/error.h"
#include "base/text.h"
#include "cmd/mpiexec/values.h"

#include <ctype.h>
#include <strings.h>

struct policy policy;

static const char *const level_spellings[] = {
    [LEVEL_UNSET] = "",
    [LEVEL_NONE] = "none",
    [LEVEL_SHARE] = "share",
    [LEVEL_HOST] = "machine board slot node",
    [LEVEL_PACKAGE] = "package socket skt",
    [LEVEL_NUMA] = "numa numanode",
    [LEVEL_L3] = "l3cache l3dcache l3ucache",
    [LEVEL_L2] = "l2cache l2dcache l2ucache",
    [LEVEL_L1] = "l1cache l1dcache l1ucache",
    [LEVEL_CORE] = "core",
    [LEVEL_HWTHREAD] = "hwthread thread",
    NULL,
};

const char *level_name(enum level level)
{
    char *name = value_copy(level_spellings[level]);

    return strsep(&name, " ");
}

static enum level level_find(const char *word)
{
    int found = keyword_find(word, level_spellings);

    return MAX(found, LEVEL_UNSET);
}

/* What follows "NAME=", if the word begins so. */
static char *value_after(char *word, const char *name)
{
    return strncasecmp(word, name, strlen(name)) ? NULL : word + strlen(name);
}

int policy_cpu_list(const char *text)
{
    policy.cpu_list = text;
    return ranges_are_good(text)
               ? OK
               : FAIL(ERR_ARG, "\"%s\" is no list of CPUs. Give --cpu-set or PE-LIST one like 0,2,4-7.", text);
}

static int map_refuse(const char *text)
{
    return FAIL(ERR_ARG,
                "cannot map by \"%s\". Give --map-by slot, node, seq, an object such as core or package, ppr:N:node, "
                "ppr:N:OBJECT, rankfile or PE-LIST=CPUS, and then perhaps :PE=N, :SPAN, :HWTCPUS, :NOLOCAL, "
                ":OVERSUBSCRIBE, :NOOVERSUBSCRIBE, :ORDERED or :FILE=PATH.",
                text);
}

static int map_qualifier_take(char *word, const char *text)
{
    enum { SPAN, OVERSUBSCRIBE, NOOVERSUBSCRIBE, NOLOCAL, HWTCPUS, CORECPUS, ORDERED, NEEDLESS };
    static const char *const qualifiers[] = {"span",     "oversubscribe", "nooversubscribe",   "nolocal", "hwtcpus",
                                             "corecpus", "ordered",       "inherit noinherit", NULL};
    int found = keyword_find(word, qualifiers);

    if (value_after(word, "pe="))
        return count_parse(value_after(word, "pe="), "cores", "PE=", &policy.cpus_each);
    if (isdigit((unsigned char)*word) && policy.map_level > LEVEL_HOST)
        return count_parse(word, "objects", "-map-by", &policy.map_count);
    if (found == SPAN && policy.map_level > LEVEL_HOST && !policy.per_object)
        policy.map_by = MAP_BY_SPAN;
    if (found == OVERSUBSCRIBE || found == NOOVERSUBSCRIBE)
        policy.keeps_to_slots = !(policy.oversubscribes = found == OVERSUBSCRIBE);
    if (found == HWTCPUS || found == CORECPUS)
        policy.counts_threads = found == HWTCPUS;
    policy.avoids_local |= found == NOLOCAL;
    policy.is_ordered |= found == ORDERED;
    return found >= 0 ? OK : map_refuse(text);
}

static int map_directive_take(char *word, char **rest, const char *text)
{
    int count = 0;

    if (value_after(word, "pe-list="))
        return policy_cpu_list(value_after(word, "pe-list="));
    if (!strcasecmp(word, "ppr") && *rest) {
        TRY(count_parse(strsep(rest, ":"), "ranks", "ppr", &count));
        word = strsep(rest, ":");
    }

    enum level level = level_find(word);
    if (level < LEVEL_HOST)
        return map_refuse(text);
    policy.follows_open_mpi = true;
    policy.map_level = level;
    policy.per_object = level > LEVEL_HOST ? count : 0;
    if (count && level == LEVEL_HOST)
        policy.per_host = count;
    else
        policy.map_by = keyword_find(word, (const char *[]){"node", NULL}) ? MAP_BY_SLOT : MAP_BY_NODE;
    return OK;
}

int policy_map_by(const char *text)
{
    char *rest = value_copy(text), *word = strsep(&rest, ":");
    int by_file = strlen(word) > 1 ? keyword_find(word, (const char *[]){"sequential", "rankfile", NULL}) : -1;
    const char *file = NULL;

    if (value_after(word, "pe="))
        rest = value_copy(text);
    else if (by_file < 0 && (*word || !rest))
        TRY(map_directive_take(word, &rest, text));
    while (rest) {
        /* A path may hold a comma. */
        word = strsep(&rest, value_after(rest, "file=") ? ":" : ":,");
        if (by_file >= 0 && value_after(word, "file="))
            file = value_after(word, "file=");
        else
            TRY(map_qualifier_take(word, text));
    }
    if (by_file == 0) {
        policy.map_by = MAP_BY_LINE;
        policy.sequence_file = file;
    } else if (by_file > 0 && !(policy.rankfile = file)) {
        return FAIL(ERR_ARG, "--map-by rankfile names no file. Write --map-by rankfile:FILE=PATH.");
    }
    return OK;
}

int policy_rank_by(const char *text)
{
    static const char *const orders[] = {"", "slot", "node", "fill", "span", NULL};
    char *rest = value_copy(text), *word = strsep(&rest, ":");
    int order = keyword_find(word, orders), qualifier = keyword_find(rest, orders);

    /* Open MPI 4 ranks by objects. */
    if (order < 0 && (policy.rank_level = level_find(word)) > LEVEL_HOST)
        order = !rest ? RANK_BY_OBJECT : qualifier >= RANK_BY_FILL ? qualifier : -1;
    else if (rest)
        order = -1;
    if (order < 0)
        return FAIL(ERR_ARG, "cannot rank by \"%s\". Give --rank-by slot, node, fill, span or an object such as core.",
                    text);
    policy.rank_by = order;
    return OK;
}

static int bind_list_take(const char *list, const char *text)
{
    policy.bind_list = list;
    policy.bind_list_ranks = 0;
    for (char *rest = value_copy(list); rest;)
        if (!ranges_are_good(strsep(&rest, ":")))
            return FAIL(ERR_ARG,
                        "cannot bind to \"%s\". Write -bind-to user:0+1,2-3 or --cpu-bind list:0,1:2-3 for two ranks.",
                        text);
    return OK;
}

/* Hydra joins one rank's CPUs with '+' and the ranks with ',', and repeats an entry with "xN". */
static int user_list_take(char *rest, const char *text)
{
    enum { LENGTH_LIMIT = 1 << 20 };
    static struct text list;
    int ranks = 0;

    list.length = 0;
    while (rest) {
        char *times = strsep(&rest, ","), *entry = strsep(&times, "x");
        int count = 1;

        if (times)
            TRY(count_parse(times, "ranks", "-bind-to user:", &count));
        for (char *plus; (plus = strchr(entry, '+'));)
            *plus = ',';
        for (; count-- && list.length < LENGTH_LIMIT; ranks++)
            text_print(&list, ":%s", entry);
    }
    TRY(bind_list_take(list.bytes + 1, text));
    policy.bind_list_ranks = ranks;
    return OK;
}

int policy_bind_to(const char *text)
{
    enum { NO_OVERLOAD, IF_SUPPORTED, ORDERED, NEEDLESS };
    static const char *const qualifiers[] = {"no-overload", "if-supported", "ordered", "overload-allowed", NULL};
    char *rest = value_copy(text), *word = strsep(&rest, ":");

    policy.bind_list = NULL;
    policy.bind_level = level_find(word);
    policy.binds_in_system_order = !strcmp(word, "rr");
    if (!strcmp(word, "user") && rest)
        return user_list_take(rest, text);

    bool is_good = policy.bind_level || policy.binds_in_system_order ||
                   keyword_find(word, (const char *[]){"cpu-list cpulist", NULL}) == 0;
    while (is_good && (word = strsep(&rest, ":,"))) {
        int found = keyword_find(word, qualifiers);

        if (isdigit((unsigned char)*word) && policy.bind_level >= LEVEL_HOST)
            TRY(count_parse(word, "objects", "-bind-to", &policy.bind_count));
        else
            is_good = found >= 0;
        policy.forbids_overload |= found == NO_OVERLOAD;
        policy.binds_if_supported |= found == IF_SUPPORTED;
        policy.is_ordered |= found == ORDERED;
    }
    return is_good
               ? OK
               : FAIL(ERR_ARG,
                      "cannot bind to \"%s\". Give --bind-to one of: share, none, hwthread, core, l1cache, l2cache, "
                      "l3cache, numa, package, rr, user:CPUS; and then perhaps :N, :OVERLOAD-ALLOWED, :NO-OVERLOAD "
                      "or :IF-SUPPORTED.",
                      text);
}

int policy_cpu_bind(const char *text)
{
    if (text_begins_with(text, "list:"))
        return bind_list_take(text + strlen("list:"), text);
    policy.bind_level = strcmp(text, "depth") ? level_find(text) : LEVEL_HWTHREAD;
    policy.bind_count = policy.bind_level >= LEVEL_HOST ? MAX(policy.bind_count, 1) : 0;
    return policy.bind_level ? OK
                             : FAIL(ERR_ARG,
                                    "cannot bind to \"%s\". Give --cpu-bind none, thread, depth, core, numa, socket or "
                                    "list:CPUS:CPUS...",
                                    text);
}

bool policy_leaves_binding(void)
{
    return !policy.bind_level && policy.map_level <= LEVEL_HOST && !policy.cpus_each && !policy.cpu_list &&
           !policy.rankfile && !policy.bind_list && !policy.binds_in_system_order;
}

int policy_finish(void)
{
    if (policy.is_ordered && !policy.cpu_list)
        return FAIL(ERR_ARG,
                    "ORDERED has no CPUs to go through. Add --cpu-list, or write --map-by PE-LIST=CPUS:ORDERED.");
    if (!policy.slot_level)
        policy.slot_level = policy.uses_threads ? LEVEL_HWTHREAD : LEVEL_CORE;
    policy.counts_threads |= policy.uses_threads;
    policy.follows_open_mpi |= policy.cpus_each || policy.counts_threads || policy.cpu_list || policy.rank_by;
    if (policy.bind_count && (!policy.bind_level || policy.bind_level == LEVEL_SHARE))
        policy.bind_level = LEVEL_HWTHREAD;
    if (policy.counts_threads && !policy.map_level && !policy.bind_level && !policy.cpus_each && !policy.cpu_list)
        policy.map_level = LEVEL_HWTHREAD;
    policy.counts_threads |= policy.map_level == LEVEL_HWTHREAD || policy.bind_level == LEVEL_HWTHREAD;
    if (policy.cpus_each > 1) {
        policy.counts_threads &= policy.bind_level != LEVEL_CORE;
        /* Open MPI 4 lets a rank that is mapped to one CPU have the next ones too. */
        if (policy.map_level == (policy.counts_threads ? LEVEL_HWTHREAD : LEVEL_CORE) && !policy.per_object)
            policy.map_level = LEVEL_HOST;
    }
    /* Jobs that may oversubscribe often share a machine, so Open MPI binds them only when told to. */
    if (policy.oversubscribes && policy.map_level > LEVEL_HOST && !policy.bind_level && !policy.cpus_each &&
        !policy.map_count)
        policy.bind_level = LEVEL_NONE;
    if (!policy.rank_by && policy.map_by == MAP_BY_SPAN)
        policy.rank_by = RANK_BY_SPAN;
    return OK;
}
